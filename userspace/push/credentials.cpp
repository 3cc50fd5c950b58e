#include "push/credentials.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "push/settings_file.h"

namespace pybpfprof {
namespace {

std::string header_value(absl::string_view text, std::string_view source) {
  text = absl::StripAsciiWhitespace(text);
  if (text.empty()) throw Error(fmt::format("{} is empty", source), "Fill it in, or leave the option out.");
  if (!std::ranges::all_of(text, [](char c) { return absl::ascii_isprint(c); })) {
    throw Error(fmt::format("{} has several lines, or a character that is not plain ASCII", source),
                "Give just the value, on one line.");
  }
  return std::string(text);
}

bool is_ours_to_set(std::string_view name) {
  return name == "host" || name == "connection" || name == "transfer-encoding" || name.starts_with("content-");
}

Headers read_headers_file(const std::string& path) {
  Headers headers;
  int number = 0;
  const std::string text = read_settings_file(path);
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::string place = fmt::format("line {} of {}", ++number, path);
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.front() == '#') continue;
    const size_t colon = line.find(':');
    const std::string name = absl::AsciiStrToLower(absl::StripAsciiWhitespace(line.substr(0, colon)));
    const auto fits_name = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.'; };
    if (colon == absl::string_view::npos || name.empty() || !std::ranges::all_of(name, fits_name)) {
      throw Error(place + " is not a header", "Write each as Name: value.");
    }
    if (is_ours_to_set(name))
      throw Error(fmt::format("{} sets {}, which the protocol fixes", place, name), "Remove it.");
    headers[name] = header_value(line.substr(colon + 1), "the value on " + place);
  }
  return headers;
}

}  // namespace

Headers Credentials::headers() const {
  Headers headers = headers_file.empty() ? Headers{} : read_headers_file(headers_file);
  if (!tenant.empty()) headers["x-scope-orgid"] = header_value(tenant, "the tenant");
  if (token.empty() && token_file.empty()) {
    if (!user.empty()) throw Error("there is a user but no token", "Give the password in a token file.");
    return headers;
  }
  const std::string source = token_file.empty() ? "the token in the environment" : "the token file " + token_file;
  const std::string secret = header_value(token_file.empty() ? token : read_settings_file(token_file), source);
  if (user.empty() && secret.find_first_of(" \"'") != std::string::npos) {
    throw Error(source + " has a space or a quotation mark", "Give just the token, without quotes or the word Bearer.");
  }
  headers["authorization"] = user.empty() ? "Bearer " + secret : "Basic " + absl::Base64Escape(user + ":" + secret);
  return headers;
}

}  // namespace pybpfprof
