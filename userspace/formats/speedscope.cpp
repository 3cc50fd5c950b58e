#include "formats/speedscope.h"

#include <fmt/core.h>

#include <ostream>

#include "formats/escape.h"
#include "formats/text_report.h"

namespace pybpfprof {
namespace {

std::string speedscope_frame(const Profile& profile, const PathFrame& shown) {
  const Frame& frame = shown.frame;
  std::string json = "{\"name\":" + json_string(frame.kind == FrameKind::kernel ? shown.text : shown.name);
  const std::string_view file = profile[frame.library != LibraryId{} ? profile[frame.library].path : frame.file];
  if (!file.empty()) json += ",\"file\":" + json_string(file);
  if (frame.line > 0 && frame.library == LibraryId{}) json += fmt::format(",\"line\":{}", frame.line);
  return json + "}";
}

// The frames of all profiles are one list, in which those of `paths` start at `first_frame`.
void write_sampled_profile(std::ostream& out, const Profile& profile, Measure measure, const CallPaths& paths,
                           size_t first_frame) {
  const int64_t period = profile.info.period.count();
  const int64_t unit = period == 0 ? 1 : period;
  out << fmt::format(R"({{"type":"sampled","name":{},"unit":"{}","startValue":0,"endValue":{},"samples":[)",
                     json_string(describe(measure, profile.info)), period == 0 ? "none" : "nanoseconds",
                     total_of(profile, measure) * unit);
  std::vector<std::string> numbers(paths.frames().size());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = fmt::format("{},", first_frame + i);
  std::string weights;
  std::string stack;
  for (const CallPath& path : paths.paths()) {
    const std::string_view comma = weights.empty() ? "" : ",";
    stack = "[";
    for (const uint32_t frame : path.frames) stack += numbers[frame];
    stack.back() = ']';
    out << comma << stack;
    weights += fmt::format("{}{}", comma, weight_of(*path.sample, measure) * unit);
  }
  out << "],\"weights\":[" << weights << "]}";
}

}  // namespace

void write_speedscope(std::ostream& out, const Profile& profile, const ViewOptions& view) {
  out << R"({"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"pybpfprof",)";
  if (const std::string name = describe_recording(profile); !name.empty())
    out << "\"name\":" << json_string(name) << ',';
  out << R"("activeProfileIndex":0,"profiles":[)";
  std::string frames;
  size_t frame_count = 0;
  for (const Measure measure : view.measures(profile)) {
    if (frame_count != 0) out << ',';
    const CallPaths paths(profile, view.path_options(profile, measure));
    write_sampled_profile(out, profile, measure, paths, frame_count);
    for (const PathFrame& frame : paths.frames()) {
      frames.append(frame_count++ == 0 ? "" : ",").append(speedscope_frame(profile, frame));
    }
  }
  out << R"(],"shared":{"frames":[)" << frames << "]}}\n";
}

}  // namespace pybpfprof
