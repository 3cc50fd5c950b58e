#include "formats/output.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <ostream>

#include "formats/folded.h"
#include "formats/gzip.h"
#include "formats/html.h"
#include "formats/pprof.h"
#include "formats/pstats.h"
#include "formats/speedscope.h"
#include "formats/svg.h"
#include "formats/text_report.h"
#include "formats/trace.h"

namespace pybpfprof {

std::vector<Output> new_outputs(const std::vector<Format>& formats) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 64> moment{};
  std::strftime(moment.data(), moment.size(), "pybpfprof-%Y%m%d-%H%M%S", localtime_r(&now, &local));
  // Files appear only when a recording ends, so the pid is what keeps two of the same second apart.
  std::string stem = fmt::format("{}-{}", moment.data(), getpid());
  const auto path = [&](Format format) { return stem + std::string(ending_of(format)); };
  const auto exists = [&](Format format) {
    struct stat status {};
    return lstat(path(format).c_str(), &status) == 0;
  };
  while (std::ranges::any_of(formats, exists)) stem += "-new";
  std::vector<Output> outputs;
  outputs.reserve(formats.size());
  for (const Format format : formats) outputs.emplace_back(path(format), format);
  return outputs;
}

void write_output(const Profile& profile, const Output& output, const ViewOptions& view) {
  output.file.commit([&](std::ostream& out) { write_format(out, profile, output.format, view); });
}

void write_format(std::ostream& out, const Profile& profile, Format format, const ViewOptions& view) {
  switch (format) {
    case Format::pprof:
      out << gzip(encode_pprof(profile));
      return;
    case Format::folded:
      return write_folded(out, profile, view);
    case Format::tree:
      return write_tree(out, profile, view);
    case Format::table:
      return write_table(out, profile, view);
    case Format::html:
      return write_html(out, profile, view);
    case Format::svg:
      return write_svg(out, profile, view);
    case Format::speedscope:
      return write_speedscope(out, profile, view);
    case Format::trace:
      return write_trace_json(out, profile);
    case Format::perfetto:
      return write_perfetto(out, profile);
    case Format::pstats:
      return write_pstats(out, profile, view);
  }
}

}  // namespace pybpfprof
