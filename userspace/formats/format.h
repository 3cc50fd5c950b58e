#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace pybpfprof {

enum class Format : uint8_t { pprof, folded, html, svg, speedscope, trace, perfetto, pstats, table, tree };

// The words of --format.
std::string_view name_of(Format format);
std::optional<Format> format_named(std::string_view name);

// By the end of the name, in any case.
std::optional<Format> format_of_path(std::string_view path);

// The usual ending, with its dot.
std::string_view ending_of(Format format);

// "pprof (.pb.gz), folded (.folded), ...", for help and errors.
std::string list_formats();

inline bool is_binary(Format format) {
  return format == Format::pprof || format == Format::pstats || format == Format::perfetto;
}
inline bool is_timeline(Format format) { return format == Format::trace || format == Format::perfetto; }
inline bool is_readable(Format format) { return format == Format::pprof || format == Format::folded; }

}  // namespace pybpfprof
