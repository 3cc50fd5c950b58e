#include "resolve/blocked_loops.h"

#include <algorithm>

#include "analysis/frame_text.h"

namespace pybpfprof {
namespace {

constexpr std::string_view kCallbackRunner = "Handle._run";

// uvloop has no frame of its own, but most of its callbacks run a coroutine.
bool is_in_callback(const SampleEvent& event, const TrackedProcess& process) {
  return std::ranges::any_of(event.frames, [&](const frame_record& record) {
    const SharedCode* shared = record.kind == FRAME_BOUNDARY ? nullptr : process.code.find(record.key);
    return shared && (shared->code.is_coroutine || shared->code.name == kCallbackRunner);
  });
}

// Without the frames that lead to the loop.
std::vector<FrameId> frames_of_callback(const Profile& profile, StackId stack) {
  std::vector<FrameId> frames = profile.frames_of(stack);
  const auto runner = std::find_if(frames.rbegin() + 1, frames.rend(), [&](FrameId frame) {
    const std::string_view name = profile[profile[frame].name];
    return name == kCallbackRunner || (name == "Runner.run" && profile[profile[frame].file].ends_with("/runners.py"));
  });
  frames.erase(frames.begin(), runner.base());
  frames.erase(frames.begin(), frames.end() - std::min(frames.size(), BlockedLoop::kMostFrames));
  return frames;
}

}  // namespace

void BlockedLoops::on_stack(const SampleEvent& event, const TrackedProcess& process, const ResolvedStack& stack) {
  const sample_event& sample = *event.head;
  if (!sample.thread_state) return;
  if (threads_.size() >= next_sweep_) forget_ended_threads();
  const ThreadKey key{process.instance, sample.header.tid};
  Watched& watched = threads_[key];
  if (std::exchange(watched.context_version, sample.context_version) != sample.context_version)
    finish(watched.callback);
  const auto state = static_cast<State>(sample.state);
  const TimePoint time = time_of(sample.header);
  if (is_on_cpu(state)) {
    add(key, watched, stack.id, state, sample.periods, time - sample.periods * period_, time);
  } else {
    watched.waits_in_callback = is_in_callback(event, process);
  }
}

void BlockedLoops::on_wait(const wait_event& event) {
  const ThreadKey key{instance_of(event.header), event.header.tid};
  const auto entry = threads_.find(key);
  if (entry == threads_.end()) return;
  Watched& watched = entry->second;
  const auto state = static_cast<State>(event.state);
  // Outside a callback, the loop is either idle or kept from the GIL.
  if (!watched.waits_in_callback && (state == State::poll || state == State::stopped)) return finish(watched.callback);
  const StackId stack = processes_.find(key.first)->threads[key.second].waiting.id;
  const TimePoint woken{Duration(event.woken)};
  add(key, watched, stack, state, event.blocked_periods, TimePoint(Duration(event.since)), woken);
  add(key, watched, stack, State::run_queue, event.queued_periods, woken, time_of(event.header));
}

// Either alone can be too long: a wait without a stack is missing from the weights, or added to a later wait's.
Duration BlockedLoops::length_of(const Callback& callback) const {
  return callback.periods ? std::min(callback.end - callback.start, callback.periods * period_) : Duration();
}

void BlockedLoops::add(const ThreadKey& key, Watched& watched, StackId stack, State state, int64_t periods,
                       TimePoint start, TimePoint end) {
  if (!periods) return;
  Callback& callback = watched.callback;
  callback.start = std::min(callback.start, start);
  callback.end = std::max(callback.end, end);
  callback.periods += periods;
  callback.periods_by_stack[{stack, state}] += periods;
  if (callback.loop_thread || length_of(callback) <= kLongestCallback) return;
  TrackedProcess& process = *processes_.find(key.first);
  TrackedThread& thread = process.threads[key.second];
  if (thread.runs_loop) callback.loop_thread = resolver_.id_of(process, key.second, thread);
}

void BlockedLoops::finish(Callback& callback) {
  const Callback ended = std::exchange(callback, {});
  if (!ended.loop_thread) return;

  // The state that it spent most time in, and the heaviest stack in that state.
  std::array<int64_t, kStateCount> by_state{};
  for (const auto& [key, periods] : ended.periods_by_stack) by_state.at(static_cast<size_t>(key.second)) += periods;
  const auto [stack, state] = std::ranges::max_element(ended.periods_by_stack, {}, [&](const auto& entry) {
                                return std::pair(by_state.at(static_cast<size_t>(entry.first.second)), entry.second);
                              })->first;

  const Profile& profile = resolver_.profile();
  BlockedLoop loop{1, length_of(ended), length_of(ended), state, thread_text(profile, *ended.loop_thread)};
  std::string key(name_of(state));
  for (const FrameId id : frames_of_callback(profile, stack)) {
    const Frame& frame = profile[id];
    loop.frames.push_back(short_frame_text(profile, frame));
    if (category_of(profile, frame) == Category::own) loop.own_frame = loop.frames.size() - 1;
    if (frame.kind == FrameKind::python) key += frame_text(profile, at_granularity(frame, Granularity::function));
  }
  if (found_.size() < BlockedLoop::kMostKept || found_.contains(key)) found_[key].add(loop);
}

void BlockedLoops::forget_ended_threads() {
  absl::erase_if(threads_, [&](auto& entry) {
    const TrackedProcess* process = processes_.find(entry.first.first);
    if (process && process->threads.contains(entry.first.second)) return false;
    finish(entry.second.callback);
    return true;
  });
  next_sweep_ = 2 * threads_.size() + 1024;
}

void BlockedLoops::close_window() {
  for (auto& [key, watched] : threads_) finish(watched.callback);
  auto& list = resolver_.profile().info.blocked_loops;
  for (auto& [key, loop] : std::exchange(found_, {})) list.push_back(std::move(loop));
  std::ranges::stable_sort(list, std::greater(), &BlockedLoop::total);
}

}  // namespace pybpfprof
