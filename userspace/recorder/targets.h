#pragma once

#include <string>
#include <vector>

#include "bpf/wire.h"
#include "recorder/record_options.h"

namespace pybpfprof {

// A recording's options, as the kernel side takes them.
struct CapturePlan {
  settings chosen{};
  std::vector<uint64_t> wanted;  // Pids or cgroup ids. A command's pid is added once it has one.
};

// top -H and ps -L show thread ids, which stand for their process here. Throws Error if there is none.
int process_with_id(int id);

// Throws Error for a pid or a cgroup that does not exist.
CapturePlan plan_capture(const RecordOptions& options);

// For RecordingInfo::target.
std::string describe(const Target& target);

}  // namespace pybpfprof
