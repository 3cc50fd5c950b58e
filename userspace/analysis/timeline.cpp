#include "analysis/timeline.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/frame_text.h"
#include "analysis/measure.h"
#include "base/error.h"

namespace pybpfprof {
namespace {

// A free-threaded build's version reads "3.13.1t".
bool has_gil(const Profile& profile, ProcessId process) {
  return !profile[profile[process].python_version].ends_with('t');
}

}  // namespace

Timeline::Timeline(const Profile& profile) : profile_(profile), stack_slices_(profile.stacks().size()) {
  if (profile.timeline.empty() && total_of(profile, Measure::threads) != 0) {
    throw Error("the profile holds totals, but not the order in time that a timeline needs",
                "Record again with --timeline, or straight to the timeline with -o FILE.trace.json.");
  }
  std::map<std::tuple<int, int64_t, int, std::string_view>, Track> tracks;
  for (const TimelineSpan& span : profile.timeline) {
    if (span.key.state == State::task) continue;
    origin_ = std::min(origin_, span.start);
    const Thread& thread = profile[span.key.thread];
    const auto add_to = [&](int tid, std::string_view name, std::optional<ThreadId> id) {
      const Process& process = profile[thread.process];
      tracks.try_emplace({process.pid, process.start_time, tid, name}, Track{thread.process, id})
          .first->second.spans.push_back({&span});
    };
    add_to(thread.tid, profile[thread.name], span.key.thread);
    if (span.key.state == State::cpu && has_gil(profile, thread.process)) add_to(-1, "", std::nullopt);
  }
  for (size_t i = 0; i < kStateCount; ++i) {
    labels_.push_back({fmt::format("[{}]", pybpfprof::name_of(static_cast<State>(i))), "", "state"});
  }
  for (auto& [key, track] : tracks) {
    std::ranges::stable_sort(track.spans, {}, [](const Track::Span& entry) { return entry.span->start; });
    for (auto& [span, slice] : track.spans)
      slice = track.thread ? innermost_slice(span->key) : holder_slice(span->key.thread);
    tracks_.push_back(std::move(track));
  }
}

std::string Timeline::name_of(const Track& track) const {
  if (!track.thread) return "GIL holder";
  const std::string_view name = profile_[profile_[*track.thread].name];
  return std::string(name.empty() ? "thread" : name);
}

uint32_t Timeline::nest(uint32_t outer, uint32_t label) {
  const auto [entry, added] = slice_indexes_.try_emplace({outer, label}, slices_.size());
  if (added) slices_.push_back({outer, label, slices_[outer].depth + 1});
  return entry->second;
}

uint32_t Timeline::function_label(FrameId id) {
  const Frame frame = at_granularity(profile_[id], Granularity::function);
  const auto [entry, added] = function_labels_.try_emplace(frame, labels_.size());
  if (added)
    labels_.push_back({frame_name(profile_, frame), frame_place(profile_, frame), pybpfprof::name_of(frame.kind)});
  return entry->second;
}

uint32_t Timeline::holder_slice(ThreadId thread) {
  const auto [entry, added] = holder_labels_.try_emplace(thread, labels_.size());
  if (added) labels_.push_back({thread_text(profile_, thread), "", "gil"});
  return nest(0, entry->second);
}

uint32_t Timeline::innermost_slice(const SampleKey& key) {
  std::vector<StackId> unseen;
  StackId stack = key.stack;
  for (; stack != StackId{} && stack_slices_[index_of(stack)] == 0; stack = profile_[stack].caller)
    unseen.push_back(stack);
  uint32_t slice = stack_slices_[index_of(stack)];
  for (; !unseen.empty(); unseen.pop_back()) {
    slice = stack_slices_[index_of(unseen.back())] = nest(slice, function_label(profile_[unseen.back()].frame));
  }
  return key.state > State::cpu || slice == 0 ? nest(slice, static_cast<uint32_t>(key.state)) : slice;
}

void Timeline::walk(const Track& track, const std::function<void(Duration, std::optional<uint32_t>)>& edge) const {
  const Duration jitter = profile_.info.period / 2;  // Timers are not exact, so a smaller gap is none.
  uint32_t open = 0;
  std::vector<uint32_t> beginning;  // Innermost first.
  const auto move_to = [&](uint32_t slice, Duration time) {
    for (uint32_t shared = slice; open != shared;) {
      if (slices_[open].depth >= slices_[shared].depth) {
        edge(time - origin_, std::nullopt);
        open = slices_[open].outer;
      } else {
        beginning.push_back(slices_[shared].label);
        shared = slices_[shared].outer;
      }
    }
    for (open = slice; !beginning.empty(); beginning.pop_back()) edge(time - origin_, beginning.back());
  };
  Duration end = origin_;
  for (const auto& [span, slice] : track.spans) {
    if (span->start - end > jitter) move_to(0, end);
    move_to(slice, span->start);
    end = span->start + span->length;
  }
  move_to(0, end);
}

}  // namespace pybpfprof
