#pragma once

#include <random>

#include "resolve/blocked_loops.h"
#include "resolve/resolver.h"
#include "resolve/task_reader.h"

namespace pybpfprof {

// Adds the time of suspended asyncio tasks to the profile, and finds what blocks their loops. It visits each process
// at random moments and reads a random share of its tasks, so that its cost is bounded however many there are.
class TaskSampler {
 public:
  TaskSampler(Resolver& resolver, ProcessTable& processes, Duration period);

  TimePoint next_due() const { return next_due_; }
  void sample_due(TimePoint now);

  // Brings the profile up to `now`, for the end of its window.
  void close_window(TimePoint now);

 private:
  struct Schedule {
    TimePoint first_visit;
    TimePoint last_visit;
    TimePoint due;
    bool uses_asyncio = false;
  };

  void follow_processes(TimePoint now);
  void visit_due(TimePoint now);
  void visit(TrackedProcess& process, Schedule& schedule, TimePoint now);
  void add_tasks(TaskReader& reader, TrackedProcess& process, Duration elapsed);
  double uniform() { return std::uniform_real_distribution()(random_); }

  Resolver& resolver_;
  ProcessTable& processes_;
  const Duration period_;
  const Duration shortest_gap_;
  BlockedLoops blocked_loops_;
  PageCache pages_;
  std::minstd_rand random_{std::random_device()()};
  absl::flat_hash_map<Instance, Schedule> schedules_;
  size_t asyncio_processes_ = 0;
  TimePoint next_due_ = Clock::now();
};

}  // namespace pybpfprof
