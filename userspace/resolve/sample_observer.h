#pragma once

#include "resolve/tracked_process.h"

namespace pybpfprof {

// Sees each thread's stacks and waits one by one, before they are summed. Stack ids are the current window's.
class SampleObserver {
 public:
  virtual ~SampleObserver() = default;

  virtual void on_stack(const SampleEvent& event, const TrackedProcess& process, const ResolvedStack& stack) = 0;

  // The time of the last stack that came with a waiting state.
  virtual void on_wait(const wait_event& /*event*/) {}
};

}  // namespace pybpfprof
