#include <absl/strings/str_replace.h>

#include <algorithm>
#include <ostream>

#include "base/text.h"
#include "formats/folded.h"

namespace pybpfprof {
namespace {

std::string folded_text(std::string_view text) {
  const std::string result = absl::StrReplaceAll(printable(text), {{";", "\\x3b"}});
  return result.starts_with('#') ? "\\x23" + result.substr(1) : result;  // It would start a comment.
}

}  // namespace

void write_folded(std::ostream& out, const Profile& profile, const ViewOptions& view) {
  for (const Measure measure : view.measures(profile)) {
    const CallPaths call_paths(profile, view.path_options(profile, measure, Granularity::line));
    std::vector<std::string> texts;
    for (const PathFrame& frame : call_paths.frames()) texts.push_back(folded_text(frame.text) + ';');

    const std::vector<CallPath>& paths = call_paths.paths();
    std::string line;
    int64_t count = 0;
    for (size_t i = 0; i < paths.size(); ++i) {
      count += weight_of(*paths[i].sample, measure);
      if (i + 1 < paths.size() && std::ranges::equal(paths[i].frames, paths[i + 1].frames)) continue;
      line.clear();
      for (const uint32_t frame : paths[i].frames) line += texts[frame];
      line.back() = ' ';
      out << line << std::exchange(count, 0) << '\n';
    }
  }
}

}  // namespace pybpfprof
