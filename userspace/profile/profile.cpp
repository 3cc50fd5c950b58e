#include "profile/profile.h"

#include <algorithm>

#include "base/enum_names.h"

namespace pybpfprof {

std::string_view name_of(FrameKind kind) {
  return EnumNames<FrameKind, 4>{{"python", "native", "kernel", "marker"}}.name(kind);
}

Profile::Profile() { intern(""); }

StringId Profile::intern(std::string_view text) {
  if (const auto known = string_ids_.find(text); known != string_ids_.end()) return known->second;
  const auto id = static_cast<StringId>(strings_.size());
  string_ids_.emplace(strings_.emplace_back(text), id);
  return id;
}

Profile::ProcessKey Profile::key_of(const Process& process) {
  if (process.start_time != 0) return {process.pid, process.start_time, process.container, {}, {}, {}, {}};
  return {process.pid, 0, process.container, process.name, process.python_version, process.pod, process.service};
}

ProcessId Profile::intern(const Process& process) {
  for (; indexed_processes_ < processes_.size(); ++indexed_processes_) {
    process_ids_.try_emplace(key_of(processes_[indexed_processes_]), static_cast<ProcessId>(indexed_processes_));
  }
  const auto known = process_ids_.find(key_of(process));
  if (known == process_ids_.end()) return add(process);
  for (const auto label : {&Process::name, &Process::python_version, &Process::pod, &Process::service}) {
    if (process.*label != StringId{}) (*this)[known->second].*label = process.*label;
  }
  return known->second;
}

ThreadId Profile::intern(const Thread& thread) {
  for (; indexed_threads_ < threads_.size(); ++indexed_threads_) {
    const auto [process, tid, name] = threads_[indexed_threads_];
    thread_ids_.try_emplace({process, tid, name}, static_cast<ThreadId>(indexed_threads_));
  }
  const auto known = thread_ids_.find(std::tuple(thread.process, thread.tid, thread.name));
  return known == thread_ids_.end() ? add(thread) : known->second;
}

ProcessId Profile::add(const Process& process) {
  processes_.push_back(process);
  return static_cast<ProcessId>(processes_.size() - 1);
}

ThreadId Profile::add(const Thread& thread) {
  threads_.push_back(thread);
  return static_cast<ThreadId>(threads_.size() - 1);
}

void Profile::add(const SampleKey& key, const Weight& weight) {
  const auto [entry, added] = sample_indexes_.try_emplace(key, samples_.size());
  if (added) samples_.push_back({key});
  samples_[entry->second].weight += weight;
  total_ += weight;
  if (key.state == State::task) task_periods_ += weight.periods;
}

std::vector<FrameId> Profile::frames_of(StackId stack) const {
  std::vector<FrameId> frames;
  for (; stack != StackId{}; stack = (*this)[stack].caller) frames.push_back((*this)[stack].frame);
  std::ranges::reverse(frames);
  return frames;
}

}  // namespace pybpfprof
