#include "analysis/profile_copier.h"

namespace pybpfprof {

constexpr auto kUncopiedStack = static_cast<StackId>(UINT32_MAX);

ProfileCopier::ProfileCopier(const Profile& from, Profile& to, FrameRule rule)
    : from_(from),
      to_(to),
      rule_(std::move(rule)),
      stacks_(from.stacks().size(), kUncopiedStack),
      threads_(from.threads().size()) {
  stacks_[0] = StackId{};
  for (uint32_t i = 0; i < to.processes().size(); ++i) {
    known_processes_.try_emplace(key_of(to.processes()[i]), static_cast<ProcessId>(i));
  }
  for (uint32_t i = 0; i < to.threads().size(); ++i) {
    const Thread& thread = to.threads()[i];
    known_threads_.try_emplace({thread.process, thread.tid, thread.name}, static_cast<ThreadId>(i));
  }
}

// A process can rename itself, so its name counts only where the start time is unknown.
ProfileCopier::ProcessKey ProfileCopier::key_of(const Process& process) {
  return {process.pid, process.start_time, process.container, process.start_time == 0 ? process.name : StringId{}};
}

StackId ProfileCopier::copy(StackId id) {
  for (; stacks_[index_of(id)] == kUncopiedStack; id = from_[id].caller) uncopied_.push_back(id);
  StackId copied = stacks_[index_of(id)];
  for (; !uncopied_.empty(); uncopied_.pop_back()) {
    if (const auto frame = copy(from_[uncopied_.back()].frame)) copied = to_.push(copied, *frame);
    stacks_[index_of(uncopied_.back())] = copied;
  }
  return copied;
}

std::optional<FrameId> ProfileCopier::copy(FrameId id) {
  const auto [entry, added] = frames_.try_emplace(id);
  if (!added) return entry->second;
  if (std::optional<Frame> frame = rule_ ? rule_(from_[id]) : from_[id]) {
    const Library& library = from_[frame->library];
    frame->name = copy(frame->name);
    frame->file = copy(frame->file);
    frame->library = to_.intern(Library{copy(library.path), copy(library.build_id)});
    entry->second = to_.intern(*frame);
  }
  return entry->second;
}

ProcessId ProfileCopier::copy(ProcessId id) {
  Process process = from_[id];
  for (StringId* text : {&process.name, &process.python_version, &process.container, &process.pod, &process.service}) {
    *text = copy(*text);
  }
  const auto [entry, added] = known_processes_.try_emplace(key_of(process));
  if (added) entry->second = to_.add(process);
  if (process.name != StringId{}) to_[entry->second].name = process.name;
  return entry->second;
}

ThreadId ProfileCopier::copy(ThreadId id) {
  std::optional<ThreadId>& copied = threads_[index_of(id)];
  if (copied) return *copied;
  const Thread thread{copy(from_[id].process), from_[id].tid, copy(from_[id].name)};
  const auto [entry, added] = known_threads_.try_emplace({thread.process, thread.tid, thread.name});
  if (added) entry->second = to_.add(thread);
  return *(copied = entry->second);
}

}  // namespace pybpfprof
