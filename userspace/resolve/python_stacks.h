#pragma once

#include "resolve/tracked_process.h"

namespace pybpfprof {

// Turns a sample's frame records into frames and stacks of one window's profile.
class PythonStacks {
 public:
  // What one record stands for.
  struct Resolved {
    enum Kind : uint8_t { shown, hidden, impossible };  // One impossible frame discredits the whole chain.
    Kind kind = shown;
    FrameId frame{};
    std::string_view flaw;
  };

  // `window` differs for each profile.
  PythonStacks(Profile& profile, uint64_t window) : profile_(profile), window_(window) {}

  // Empty for a thread that has no Python frames.
  ResolvedStack resolve(const SampleEvent& sample, const TrackedProcess& process, RecentStack& recent);

  Resolved resolve(const frame_record& record, const TrackedProcess& process);
  FrameId frame_at(SharedCode& code, int32_t position);

  // Stacks of one marker.
  ResolvedStack unreadable();
  ResolvedStack truncated();

 private:
  Profile& profile_;
  uint64_t window_;
};

}  // namespace pybpfprof
