#pragma once

#include <sys/resource.h>

#include <cstdint>

#include "base/time.h"

namespace pybpfprof {

Duration cpu_time_of(const rusage& usage);

// What the profiler has cost so far. The time that its BPF programs take is charged to the sampled threads.
struct OwnUsage {
  Duration cpu_time{};
  uint64_t peak_resident_bytes = 0;
  uint64_t bpf_bytes = 0;  // Of the maps and programs that are open. The ring is in the resident size as well.
};

OwnUsage own_usage();

}  // namespace pybpfprof
