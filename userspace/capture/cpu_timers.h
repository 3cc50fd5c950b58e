#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "events/event.h"

namespace pybpfprof {

// A perf clock on each CPU, which runs the sampling program. Their rings also report executable mappings and
// throttling.
class CpuTimers {
 public:
  struct Record {
    TimePoint time;
    Event event;
  };

  // Each timer's ring is added to `epoll`. Throws Error.
  CpuTimers(int cpu_count, Duration period, int program, int epoll);
  ~CpuTimers();

  // Adds what the rings hold to `records`, and leaves that in order of time.
  void collect(std::deque<Record>& records);

  // Starts the timers of CPUs that have come online.
  void follow_hotplug();

  // Returns once every program that was running, with interrupts off, has ended.
  void wait_for_programs();

 private:
  class Timer;

  // Sets errno if it fails.
  std::unique_ptr<Timer> open_timer(int cpu) const;

  Duration period_;
  int program_;
  int epoll_;
  std::vector<std::unique_ptr<Timer>> timers_;  // By CPU. Null for one that is offline.
};

}  // namespace pybpfprof
