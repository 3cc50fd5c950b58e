#include "formats/diff_report.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "base/enum_names.h"

namespace pybpfprof {
namespace {

constexpr EnumNames<DiffFormat, 5> kDiffFormatNames{{"table", "markdown", "json", "junit", "html"}};
constexpr EnumNames<DiffFormat, 5> kDiffFormatEndings{{".txt", ".md", ".json", ".xml", ".html"}};

}  // namespace

std::optional<DiffFormat> diff_format_named(std::string_view name) {
  if (const auto format = kDiffFormatNames.find(name)) return format;
  return kDiffFormatEndings.find("." + std::string(name));
}

std::optional<DiffFormat> diff_format_of_path(std::string_view path) {
  std::string ending(path.substr(std::min(path.rfind('.'), path.size())));
  absl::AsciiStrToLower(&ending);
  return kDiffFormatEndings.find(ending);
}

std::string list_diff_formats() {
  std::string list;
  for (size_t i = 0; i < kDiffFormatNames.names.size(); ++i) {
    list += fmt::format("{}{} ({})", i == 0 ? "" : ", ", kDiffFormatNames.names[i], kDiffFormatEndings.names[i]);
  }
  return list;
}

std::string diff_report(const Comparison& comparison, DiffFormat format) {
  switch (format) {
    case DiffFormat::markdown:
      return diff_markdown(comparison);
    case DiffFormat::json:
      return diff_json(comparison);
    case DiffFormat::junit:
      return diff_junit(comparison);
    case DiffFormat::html:
      return diff_html(comparison);
    case DiffFormat::table:
      break;
  }
  return diff_table(comparison, false);
}

}  // namespace pybpfprof
