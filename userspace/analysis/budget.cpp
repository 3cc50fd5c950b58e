#include "analysis/budget.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"

namespace pybpfprof {
namespace {

std::string_view without_spaces(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

bool glob_matches(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

// A class covers its methods, and a bare method name every class's. Brackets may be a marker's.
bool names_function(const std::string& pattern, const std::string& name) {
  return pattern == name || glob_matches(pattern, name) || glob_matches("*." + pattern, name) ||
         glob_matches(pattern + ".*", name);
}

std::string module_as_path(std::string module) {
  std::ranges::replace(module, '.', '/');
  return module;
}

bool names_file(const std::string& pattern, const std::string& file) {
  const std::string path = "/" + file;
  const std::string start = pattern.starts_with('/') ? "*" : "*/";
  const std::string module = start + module_as_path(pattern);
  return glob_matches(start + pattern, path) || glob_matches(module + ".py", path) ||
         glob_matches(module + (pattern.ends_with('/') ? "*" : "/*"), path) || file == "<frozen " + pattern + ">";
}

}  // namespace

double parse_percentage(std::string_view text) {
  constexpr double kLargest = 1e6;
  std::string_view digits = without_spaces(text);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  double number = -1;
  const char* end = std::from_chars(digits.begin(), digits.end(), number).ptr;
  const std::string_view unit = without_spaces(digits.substr(end - digits.begin()));
  if (number >= 0 && number <= kLargest && (unit == "%" || (unit.empty() && number == 0))) return number / 100;
  throw Error(fmt::format("'{}' is not a percentage", text), "Write it with its sign, such as 5% or 2.5%.");
}

Budget Budget::parse(std::string_view text) {
  const size_t equals = text.rfind('=');
  Budget budget{std::string(without_spaces(text.substr(0, equals)))};
  const auto refusal = [&] {
    return Error(fmt::format("'{}' is not a budget", text),
                 "Write NAME=10% to limit growth or NAME=250ms to limit time, where NAME is a function or a module.");
  };
  if (equals == std::string_view::npos || budget.pattern.empty()) throw refusal();
  const std::string_view limit = without_spaces(text.substr(equals + 1));
  if (limit.ends_with('%')) {
    budget.growth = parse_percentage(limit);
  } else if (limit.ends_with('s') || limit.ends_with('m') || limit.ends_with('h')) {
    budget.ceiling = to_seconds(parse_duration(limit));
  } else {
    throw refusal();
  }
  return budget;
}

bool Budget::covers(const MatchedFunction& function) const {
  if (names_function(pattern, function.name) || names_file(pattern, function.file)) return true;
  for (size_t split = pattern.find_first_of(":."); split != std::string::npos;
       split = pattern.find_first_of(":.", split + 1)) {
    if (names_function(pattern.substr(split + 1), function.name) &&
        names_file(pattern.substr(0, split), function.file)) {
      return true;
    }
  }
  return false;
}

}  // namespace pybpfprof
