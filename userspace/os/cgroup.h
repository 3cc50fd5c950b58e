#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pybpfprof {

struct CgroupMount {
  std::string folder;
  uint32_t hierarchy = 0;  // As in /proc/PID/cgroup: 0 for cgroup v2.
};

// cgroup v2 first. A v1 hierarchy without a controller is left out, because a task has no pointer to it.
std::vector<CgroupMount> cgroup_mounts();

struct Cgroup {
  uint64_t id = 0;
  uint32_t hierarchy = 0;
};

// `path` may come with its mount point or without. Throws Error if there is no such cgroup.
Cgroup find_cgroup(const std::string& path);

}  // namespace pybpfprof
