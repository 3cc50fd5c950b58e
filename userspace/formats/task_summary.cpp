#include "formats/task_summary.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/frame_text.h"
#include "analysis/measure.h"
#include "base/text.h"

namespace pybpfprof {
namespace {

constexpr size_t kAwaitsShown = 8;
constexpr size_t kBlockedLoopsShown = 5;
constexpr size_t kBlockingFramesShown = 4;

// Every chain ends in sleep(), Event.wait() or the like, so what tells is the last line of the user's own code. A task
// that runs none is known by its outermost coroutine.
FrameId telling_frame(const Profile& profile, StackId stack) {
  for (;; stack = profile[stack].caller) {
    const auto [caller, frame] = profile[stack];
    const bool is_outermost = caller == StackId{} || profile[profile[caller].frame].kind == FrameKind::marker;
    if (is_outermost || category_of(profile, profile[frame]) == Category::own) return frame;
  }
}

}  // namespace

std::string waiting_tasks_text(const Profile& profile) {
  const int64_t total = total_of(profile, Measure::tasks);
  if (total == 0) return "";
  absl::flat_hash_map<FrameId, int64_t> by_frame;
  for (const Sample& sample : profile.samples()) {
    if (const int64_t periods = weight_of(sample, Measure::tasks))
      by_frame[telling_frame(profile, sample.key.stack)] += periods;
  }
  std::vector<std::pair<int64_t, FrameId>> rows;
  for (const auto& [frame, periods] : by_frame) rows.emplace_back(periods, frame);
  std::ranges::sort(rows, std::greater());
  rows.resize(std::min(rows.size(), kAwaitsShown));

  const RecordingInfo& info = profile.info;
  std::string text = fmt::format("\nTasks waited {} in all. See all with --weight {}.\n", format_weight(total, info),
                                 name_of(Measure::tasks));
  for (const auto& [periods, frame] : rows) {
    text += fmt::format("{:>9} {:5.1f}%  {}\n", format_weight(periods, info), percent(periods, total),
                        printable(short_frame_text(profile, profile[frame])));
  }
  return text + fmt::format("{} chains of awaits read, {} changed meanwhile.\n", info.task_chains_read,
                            info.task_chains_changed);
}

std::string blocked_loops_text(const RecordingInfo& info) {
  if (info.blocked_loops.empty()) return "";
  std::string text =
      fmt::format("\nThese kept an event loop from running for over {}:\n", format_duration(kLongestCallback));
  const size_t shown = std::min(info.blocked_loops.size(), kBlockedLoopsShown);
  for (size_t i = 0; i < shown; ++i) {
    const BlockedLoop& loop = info.blocked_loops[i];
    const std::string times =
        loop.count == 1 ? "once"
                        : fmt::format("{} times, {} in all, the longest", loop.count, format_duration(loop.total));
    text += fmt::format("  {} for {}: {}, in thread {}\n", times, format_duration(loop.longest), name_of(loop.state),
                        printable(loop.thread));
    bool is_in_gap = false;
    for (size_t frame = 0; frame < loop.frames.size(); ++frame) {
      const bool is_shown = frame == loop.own_frame || frame + kBlockingFramesShown >= loop.frames.size();
      if (is_shown || !is_in_gap) text += fmt::format("    {}\n", is_shown ? printable(loop.frames[frame]) : "...");
      is_in_gap = !is_shown;
    }
  }
  if (shown < info.blocked_loops.size()) {
    text += fmt::format("  and {} more\n", info.blocked_loops.size() - shown);
  }
  return text + "\n";
}

}  // namespace pybpfprof
