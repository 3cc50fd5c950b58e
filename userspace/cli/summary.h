#pragma once

#include <string>

#include "profile/profile.h"

namespace pybpfprof {

// What `record` prints at its end. Safe for a terminal.
std::string summary_text(const Profile& profile);

// One line, for while it runs.
std::string progress_text(const Profile& profile, size_t python_processes);

}  // namespace pybpfprof
