#pragma once

#include <string>

#include "profile/profile.h"

namespace pybpfprof {

// The JSON of --stats. `startup` is the time from the program's start until sampling began.
std::string stats_json(const Profile& profile, size_t python_processes, Duration startup);

}  // namespace pybpfprof
