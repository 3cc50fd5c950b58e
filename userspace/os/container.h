#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "os/cgroup.h"

// Containers are known by the names that their runtimes give to cgroups, so no daemon is asked.
namespace pybpfprof {

// Each is empty where there is none.
struct ContainerIdentity {
  std::string id;   // 64 hexadecimal digits.
  std::string pod;  // The UID, as kubectl shows it.

  bool operator==(const ContainerIdentity&) const = default;
};

ContainerIdentity container_of(int pid);

// From the contents of /proc/PID/cgroup. Of nested containers, the innermost.
ContainerIdentity container_from_cgroups(std::string_view cgroups);

// From the contents of /proc/PID/mountinfo, by the files that the kubelet mounts into each container.
std::string pod_from_mounts(std::string_view mounts);

// The cgroups of the container or pod whose id starts with `id`, in the first of `mounts` that has any.
// Throws Error unless there is exactly one such container or pod.
std::vector<Cgroup> find_container(std::string_view id, const std::vector<CgroupMount>& mounts);

}  // namespace pybpfprof
