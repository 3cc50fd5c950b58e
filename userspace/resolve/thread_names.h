#pragma once

#include "os/page_cache.h"
#include "resolve/process_table.h"

namespace pybpfprof {

// Reads the names that `threading` has for threads. A name is gone with its thread, so it is read as soon as the
// thread is seen, with those of all other new threads of the process.
class ThreadNames {
 public:
  explicit ThreadNames(ProcessTable& processes) : processes_(processes) {}

  void on_new_thread(const TrackedProcess& process, TrackedThread& thread, uint64_t ident);

  // When read_due() has something to do, or is_ready() changes.
  TimePoint next_due(TimePoint now) const { return is_ready(now) ? next_due_ : rested_; }
  void read_due(TimePoint now, Profile& profile);

  // Whether a new thread would be read at once.
  bool is_ready(TimePoint now) const { return now >= rested_; }

  // For the end of a window: those that are in its profile, since a thread can be renamed.
  void read_again(Profile& profile);

 private:
  void read_round(TimePoint now, Profile& profile);

  // Returns when it is next due.
  TimePoint read(TrackedProcess& process, bool again, TimePoint now, Profile& profile);

  ProcessTable& processes_;
  PageCache pages_;
  absl::flat_hash_map<Instance, TimePoint> due_;
  TimePoint next_due_ = TimePoint::max();
  TimePoint rested_;
};

}  // namespace pybpfprof
