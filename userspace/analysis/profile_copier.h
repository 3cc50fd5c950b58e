#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "profile/profile.h"

namespace pybpfprof {

// Turns the ids of one profile into those of another, and copies what is needed on first use.
// A process or thread that the destination already has is not added again.
// The cost follows what is copied, and not the size of either profile.
class ProfileCopier {
 public:
  // Gets a frame of the source. Returns the frame to copy in its place, still in the source's ids, or none to drop it.
  using FrameRule = std::function<std::optional<Frame>(const Frame&)>;

  ProfileCopier(const Profile& from, Profile& to, FrameRule rule = {});

  SampleKey copy(const SampleKey& key) { return {copy(key.stack), copy(key.thread), key.state}; }
  StackId copy(StackId id);
  ThreadId copy(ThreadId id);

 private:
  // A stack's callers mostly have the ids just before its own, so ids are looked up in blocks.
  static constexpr uint32_t kBlockSize = 16;
  std::optional<StackId>& copy_of(StackId id) { return stacks_[index_of(id) / kBlockSize][index_of(id) % kBlockSize]; }

  StringId copy(StringId id) { return to_.intern(from_[id]); }
  std::optional<FrameId> copy(FrameId id);
  ProcessId copy(ProcessId id);

  const Profile& from_;
  Profile& to_;
  FrameRule rule_;
  absl::flat_hash_map<FrameId, std::optional<FrameId>> frames_;
  absl::flat_hash_map<uint32_t, std::array<std::optional<StackId>, kBlockSize>> stacks_;
  absl::flat_hash_map<ThreadId, ThreadId> threads_;
  std::vector<StackId> uncopied_;  // Scratch space.
};

}  // namespace pybpfprof
