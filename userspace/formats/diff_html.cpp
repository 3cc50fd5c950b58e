#include <sstream>

#include "formats/diff_report.h"
#include "formats/diff_summary.h"
#include "formats/html.h"

namespace pybpfprof {
namespace {

// A side's average run. Both sides get the same names and files, so the page matches them as the verdict did.
Profile average_run(const Comparison& comparison, double PathChange::*side) {
  constexpr Duration kResolution = std::chrono::microseconds(1);
  Profile profile;
  profile.info.mode = comparison.mode;
  if (comparison.in_seconds) profile.info.period = kResolution;

  std::vector<FrameId> frames;
  frames.reserve(comparison.functions.size());
  for (const FunctionChange& change : comparison.functions) {
    const MatchedFunction& function = change.function;
    Frame frame{function.kind, profile.intern(function.name), {}, function.line, function.line};
    if (function.kind == FrameKind::native) {
      frame.library = profile.intern(Library{profile.intern(function.file)});
    } else {
      frame.file = profile.intern(function.file);
    }
    frames.push_back(profile.intern(frame));
  }

  std::vector<StackId> stacks(1);
  for (const PathChange& change : std::span(comparison.paths).subspan(1)) {
    stacks.push_back(profile.push(stacks[change.path.caller], frames[change.path.function]));
    const int64_t periods = std::llround(change.*side / (comparison.in_seconds ? to_seconds(kResolution) : 1));
    if (periods > 0) profile.add({stacks.back()}, {periods});
  }
  return profile;
}

}  // namespace

std::string diff_html(const Comparison& comparison) {
  const Profile base = average_run(comparison, &PathChange::base);
  Profile head = average_run(comparison, &PathChange::head);
  head.info.target = DiffSummary(comparison).verdict;
  std::ostringstream page;
  write_html(page, head, {.baseline = Baseline{.profile = &base, .verdict = diff_table(comparison, false)}});
  return std::move(page).str();
}

}  // namespace pybpfprof
