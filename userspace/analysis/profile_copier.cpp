#include "analysis/profile_copier.h"

#include <utility>

namespace pybpfprof {

ProfileCopier::ProfileCopier(const Profile& from, Profile& to, FrameRule rule)
    : from_(from), to_(to), rule_(std::move(rule)) {
  copy_of(StackId{}) = StackId{};
}

StackId ProfileCopier::copy(StackId id) {
  std::optional<StackId> known = copy_of(id);
  for (; !known; known = copy_of(id)) uncopied_.push_back(std::exchange(id, from_[id].caller));
  StackId copied = *known;
  for (; !uncopied_.empty(); uncopied_.pop_back()) {
    if (const auto frame = copy(from_[uncopied_.back()].frame)) copied = to_.push(copied, *frame);
    copy_of(uncopied_.back()) = copied;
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
  return to_.intern(process);
}

ThreadId ProfileCopier::copy(ThreadId id) {
  const auto [entry, added] = threads_.try_emplace(id);
  if (added) entry->second = to_.intern(Thread{copy(from_[id].process), from_[id].tid, copy(from_[id].name)});
  return entry->second;
}

}  // namespace pybpfprof
