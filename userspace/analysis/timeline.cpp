#include "analysis/timeline.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/call_paths.h"
#include "base/error.h"

namespace pybpfprof {
namespace {

// A free-threaded build's version reads "3.13.1t".
bool has_gil(const Profile& profile, ProcessId process) {
  return !profile[profile[process].python_version].ends_with('t');
}

}  // namespace

Timeline::Timeline(const Profile& profile)
    : profile_(profile), frame_labels_(profile.frames().size()), thread_labels_(profile.threads().size()) {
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
          .first->second.spans.push_back(&span);
    };
    add_to(thread.tid, profile[thread.name], span.key.thread);
    if (span.key.state == State::cpu && has_gil(profile, thread.process)) add_to(-1, "", std::nullopt);
  }
  for (size_t i = 0; i < kStateCount; ++i) {
    labels_.push_back({fmt::format("[{}]", pybpfprof::name_of(static_cast<State>(i))), "", "state"});
  }
  for (auto& [key, track] : tracks) {
    std::ranges::stable_sort(track.spans, {}, &TimelineSpan::start);
    add_labels(track);
    tracks_.push_back(std::move(track));
  }
}

std::string Timeline::name_of(const Track& track) const {
  if (!track.thread) return "GIL holder";
  const std::string_view name = profile_[profile_[*track.thread].name];
  return std::string(name.empty() ? "thread" : name);
}

// 0, which is the label of State::unknown, stands for "not labelled yet".
void Timeline::add_labels(const Track& track) {
  constexpr std::string_view kKinds[] = {"python", "native", "kernel", "marker"};
  for (const TimelineSpan* span : track.spans) {
    if (!track.thread) {
      if (uint32_t& label = thread_labels_[index_of(span->key.thread)]; label == 0) {
        label = labels_.size();
        labels_.push_back({thread_text(profile_, span->key.thread), "", "gil"});
      }
      continue;
    }
    for (StackId stack = span->key.stack; stack != StackId{}; stack = profile_[stack].caller) {
      uint32_t& label = frame_labels_[index_of(profile_[stack].frame)];
      if (label != 0) continue;
      const Frame frame = at_granularity(profile_[profile_[stack].frame], Granularity::function);
      const auto [entry, added] = function_labels_.try_emplace(frame, labels_.size());
      if (added) {
        labels_.push_back(
            {frame_name(profile_, frame), frame_place(profile_, frame), kKinds[static_cast<size_t>(frame.kind)]});
      }
      label = entry->second;
    }
  }
}

void Timeline::slices_of(const Track& track, const SampleKey& key, std::vector<uint32_t>& labels) const {
  labels.clear();
  if (!track.thread) return labels.push_back(thread_labels_[index_of(key.thread)]);
  if (key.state > State::cpu || key.stack == StackId{}) labels.push_back(static_cast<uint32_t>(key.state));
  for (StackId stack = key.stack; stack != StackId{}; stack = profile_[stack].caller) {
    labels.push_back(frame_labels_[index_of(profile_[stack].frame)]);
  }
  std::ranges::reverse(labels);
}

void Timeline::walk(const Track& track, const std::function<void(Duration, std::optional<uint32_t>)>& edge) const {
  const Duration jitter = profile_.info.period / 2;  // Timers are not exact, so a smaller gap is none.
  std::vector<uint32_t> open;
  std::vector<uint32_t> next;
  const auto close_down_to = [&](size_t depth, Duration time) {
    for (; open.size() > depth; open.pop_back()) edge(time - origin_, std::nullopt);
  };
  Duration end = origin_;
  for (const TimelineSpan* span : track.spans) {
    if (span->start - end > jitter) close_down_to(0, end);
    slices_of(track, span->key, next);
    close_down_to(shared_depth(open, next), span->start);
    while (open.size() < next.size()) edge(span->start - origin_, open.emplace_back(next[open.size()]));
    end = span->start + span->length;
  }
  close_down_to(0, end);
}

}  // namespace pybpfprof
