#include "formats/format.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/enum_names.h"

namespace pybpfprof {

constexpr EnumNames<Format, 10> kFormatNames{
    {"pprof", "folded", "html", "svg", "speedscope", "trace", "perfetto", "pstats", "table", "tree"}};

// A format's usual ending comes before its others.
constexpr std::pair<std::string_view, Format> kEndings[] = {{".pb.gz", Format::pprof},
                                                            {".pprof", Format::pprof},
                                                            {".folded", Format::folded},
                                                            {".collapsed", Format::folded},
                                                            {".html", Format::html},
                                                            {".svg", Format::svg},
                                                            {".speedscope.json", Format::speedscope},
                                                            {".trace.json", Format::trace},
                                                            {".pftrace", Format::perfetto},
                                                            {".pstats", Format::pstats},
                                                            {".tree.txt", Format::tree},
                                                            {".txt", Format::table}};

std::string_view name_of(Format format) { return kFormatNames.name(format); }

std::optional<Format> format_named(std::string_view name) {
  return name == "collapsed" ? Format::folded : kFormatNames.find(name);
}

std::optional<Format> format_of_path(std::string_view path) {
  std::string name = "." + std::string(path.substr(path.rfind('/') + 1));  // "trace.json" is an ending by itself.
  absl::AsciiStrToLower(&name);
  for (const auto& [ending, format] : kEndings) {
    if (name.ends_with(ending)) return format;
  }
  return std::nullopt;
}

std::string_view ending_of(Format format) {
  return std::ranges::find(kEndings, format, [](const auto& entry) { return entry.second; })->first;
}

std::string list_formats() {
  std::string list;
  for (const std::string_view name : kFormatNames.names) {
    list += fmt::format("{}{} ({})", list.empty() ? "" : ", ", name, ending_of(*format_named(name)));
  }
  return list;
}

}  // namespace pybpfprof
