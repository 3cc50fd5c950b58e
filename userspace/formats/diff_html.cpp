#include <sstream>

#include "formats/diff_report.h"
#include "formats/diff_summary.h"
#include "formats/html.h"

namespace pybpfprof {
namespace {

constexpr Duration kResolution = std::chrono::microseconds(1);

// What a weight of 1 stands for. The mean of several runs can be a small part of one sample.
double unit_of(const Comparison& comparison) {
  return comparison.in_seconds ? to_seconds(kResolution)
                               : std::max(comparison.measured.base, comparison.measured.head) / 1e9;
}

// A side's average run. Both sides get the same names and files, so the page matches them as the verdict did.
Profile average_run(const Comparison& comparison, double PathChange::*side) {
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
    const int64_t periods = std::llround(change.*side / unit_of(comparison));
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
  write_html(
      page, head,
      {.baseline = Baseline{&base, comparison.in_seconds ? 1 : unit_of(comparison), diff_table(comparison, false)}});
  return std::move(page).str();
}

}  // namespace pybpfprof
