#pragma once

#include <linux/capability.h>

// What this process may do.
namespace pybpfprof {

// Whether it is in the effective set. CAP_SYS_ADMIN counts for those that were split off it.
bool has_capability(int capability);

// Capabilities that were gained in a user namespace count for neither BPF nor perf events.
bool is_in_user_namespace();

bool has_seccomp_filter();

}  // namespace pybpfprof
