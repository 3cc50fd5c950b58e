#pragma once

#include <map>

#include "resolve/resolver.h"

namespace pybpfprof {

// Finds the callbacks that kept an event loop from running for over kLongestCallback.
//
// Samples alone cannot tell one long callback from many short ones. But asyncio and uvloop run each callback in a
// contextvars context, and a thread's state counts how often it has entered or left one.
class BlockedLoops : public SampleObserver {
 public:
  BlockedLoops(Resolver& resolver, ProcessTable& processes, Duration period)
      : resolver_(resolver), processes_(processes), period_(period) {}

  void on_stack(const SampleEvent& event, const TrackedProcess& process, const ResolvedStack& stack) override;
  void on_wait(const wait_event& event) override;

  // Fills in the profile's RecordingInfo::blocked_loops.
  void close_window();

 private:
  using ThreadKey = std::pair<Instance, int>;

  // A stretch of one thread's time with one count of contexts.
  struct Callback {
    TimePoint start = TimePoint::max();
    TimePoint end;
    int64_t periods = 0;
    absl::flat_hash_map<std::pair<StackId, State>, int64_t> periods_by_stack;
    std::optional<ThreadId> loop_thread;  // Set once it has been too long, in a thread that runs a loop.
  };

  struct Watched {
    uint64_t context_version = 0;
    bool waits_in_callback = false;
    Callback callback;
  };

  void add(const ThreadKey& key, Watched& watched, StackId stack, State state, int64_t periods, TimePoint start,
           TimePoint end);
  Duration length_of(const Callback& callback) const;
  void finish(Callback& callback);
  void forget_ended_threads();

  Resolver& resolver_;
  ProcessTable& processes_;
  const Duration period_;
  absl::flat_hash_map<ThreadKey, Watched> threads_;
  size_t next_sweep_ = 0;
  std::map<std::string, BlockedLoop> found_;  // By state and functions, without lines.
};

}  // namespace pybpfprof
