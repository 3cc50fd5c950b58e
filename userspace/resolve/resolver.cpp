#include "resolve/resolver.h"

#include <cstring>

#include "analysis/profile_copier.h"
#include "resolve/idle.h"

namespace pybpfprof {
namespace {

static_assert(STATE_CPU == static_cast<int>(State::cpu) && STATE_GIL_WAIT == static_cast<int>(State::gil_wait) &&
              STATE_BLOCKED == static_cast<int>(State::blocked));

constexpr const char* kOutOfOrder = "the process or thread was no longer known";

}  // namespace

Resolver::Resolver(const ResolveOptions& options, ProcessTable& processes)
    : options_(options), processes_(processes), window_(std::make_unique<Window>(1)) {
  if (options.native) native_.start();
}

ProcessId Resolver::id_of(TrackedProcess& process) {
  if (process.id) return *process.id;
  Profile& to = profile();
  process.id = to.add(Process{process.pid, process.start.time_since_epoch().count(), to.intern(process.name),
                              to.intern(process.python->layout->version.text()), to.intern(process.labels.container),
                              to.intern(process.labels.pod), to.intern(process.labels.service)});
  return *process.id;
}

ThreadId Resolver::id_of(TrackedProcess& process, int tid, TrackedThread& thread) {
  if (!thread.id) thread.id = profile().add(Thread{id_of(process), tid, profile().intern(thread.name())});
  return *thread.id;
}

// A server's workers rename themselves after the fork.
void Resolver::note_os_name(TrackedProcess& process, const sample_event& sample, TrackedThread& thread) {
  if (std::memcmp(thread.os_name.data(), sample.thread_name, NAME_SIZE) == 0) return;
  std::memcpy(thread.os_name.data(), sample.thread_name, NAME_SIZE);
  if (thread.id) profile()[*thread.id].name = profile().intern(thread.name());
  if (static_cast<int>(sample.header.tid) != process.pid) return;
  process.name = task_name(sample.thread_name);
  if (process.id) profile()[*process.id].name = profile().intern(process.name);
}

TrackedProcess* Resolver::sampled_process(const event_header& header, uint64_t periods) {
  TrackedProcess* process = processes_.find(instance_of(header));
  if (process && process->python) return process;
  if (periods) profile().info.lost[kOutOfOrder] += periods;
  return nullptr;
}

ResolvedStack Resolver::stack_of(const SampleEvent& event, TrackedProcess& process, TrackedThread& thread) {
  ResolvedStack stack = options_.native && event.native ? native_.resolve(event, process, window_->python, profile())
                                                        : window_->python.resolve(event, process, thread.recent);
  if (stack.id == StackId{}) stack.id = profile().push({}, profile().marker("[no Python frames]"));
  if (event.head->collecting && !options_.native) stack.id = profile().push(stack.id, profile().marker("[gc]"));
  stack.id = native_.add_kernel_frames(stack.id, event, profile());
  return stack;
}

void Resolver::add(const SampleKey& key, const Weight& weight, std::string_view flaw, TimePoint end,
                   TrackedThread& thread) {
  profile().add(key, weight);
  if (!weight.periods) return;
  if (!flaw.empty()) profile().info.degraded[std::string(flaw)] += weight.periods;
  if (!options_.timeline) return;
  // Whole periods, so that the timeline's totals are the profile's.
  const Duration length = weight.periods * options_.period;
  const Duration start = std::max(thread.timeline_end, end - window_->start - length);
  profile().timeline.push_back({key, start, length});
  thread.timeline_end = start + length;
}

void Resolver::on_recognised(TrackedProcess& process) {
  id_of(process);
  if (options_.native) native_.prepare(process);
}

void Resolver::on(const SampleEvent& event) {
  const sample_event& sample = *event.head;
  TrackedProcess* process = sampled_process(sample.header, sample.periods);
  if (!process) return;
  const int tid = static_cast<int>(sample.header.tid);
  TrackedThread& thread = process->threads[tid];
  note_os_name(*process, sample, thread);
  if (sample.thread_state && sample.thread_ident != thread.ident) {
    thread_names_.on_new_thread(*process, thread, sample.thread_ident);
  }
  const ResolvedStack stack = stack_of(event, *process, thread);
  if (const auto state = static_cast<State>(sample.state); is_on_cpu(state)) {
    add({stack.id, id_of(*process, tid, thread), state}, {sample.periods, sample.gil_blame}, stack.flaw,
        time_of(sample.header), thread);
  } else if (sample.switches >= thread.waiting_switches) {  // A snapshot's stack can arrive after a newer one.
    thread.waiting_switches = sample.switches;
    if (options_.no_idle && stack.id != thread.waiting.id) thread.waiting_is_idle = is_idle(profile(), stack.id);
    thread.waiting = stack;
  } else {
    return;
  }
  if (observer_) observer_->on_stack(event, *process, stack);
}

void Resolver::on(const wait_event& event) {
  TrackedProcess* process = sampled_process(event.header, uint64_t{event.blocked_periods} + event.queued_periods);
  if (!process) return;
  const int tid = static_cast<int>(event.header.tid);
  TrackedThread& thread = process->threads[tid];
  if (thread.waiting.id == StackId{}) {  // A snapshot's report has overtaken the thread's end.
    profile().info.lost[kOutOfOrder] += uint64_t{event.blocked_periods} + event.queued_periods;
    return;
  }
  const auto add_part = [&](State state, const Weight& weight, uint64_t end) {
    if (!weight.periods && !weight.gil_blame) return;
    add({thread.waiting.id, id_of(*process, tid, thread), state}, weight, thread.waiting.flaw, TimePoint(Duration(end)),
        thread);
  };
  const auto state = static_cast<State>(event.state);
  const bool is_parked = thread.waiting_is_idle && state != State::gil_wait && state != State::run_queue;
  if (is_parked) window_->idle_periods += event.blocked_periods;
  add_part(state, {is_parked ? 0 : event.blocked_periods, event.gil_blame}, event.woken);
  add_part(State::run_queue, {event.queued_periods}, event.header.time);
  if (observer_) observer_->on_wait(event);
}

void Resolver::on(const ThreadExit& event) {
  if (TrackedProcess* process = processes_.find(instance_of(event.header))) {
    process->threads.erase(static_cast<int>(event.header.tid));
  }
}

Profile Resolver::next_window() {
  const std::unique_ptr<Window> closed = std::exchange(window_, std::make_unique<Window>(window_->number + 1));
  native_.forget_profile();
  ProfileCopier copier(closed->profile, profile());
  for (auto& [instance, process] : processes_.all()) {
    process.id.reset();
    for (auto& [tid, thread] : process.threads) {
      thread.id.reset();
      thread.recent = {};
      thread.waiting.id = copier.copy(thread.waiting.id);
      thread.timeline_end = {};
    }
  }
  return std::move(closed->profile);
}

}  // namespace pybpfprof
