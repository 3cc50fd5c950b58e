#pragma once

#include <cstdint>
#include <vector>

#include "base/time.h"

namespace pybpfprof {

// Empty if the process has ended.
std::vector<int> threads_of(int pid);

// False also for a first thread that has ended before the others.
bool thread_lives(int pid, int tid);

// Whether the thread is blocked, and has not run since it left a CPU for the `switches`th time.
bool is_blocked_since(int pid, int tid, uint64_t switches);

// Of the calling thread.
Duration thread_cpu_time();

}  // namespace pybpfprof
