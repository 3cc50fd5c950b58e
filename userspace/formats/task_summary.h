#pragma once

#include <string>

#include "profile/profile.h"

// What the summary says of asyncio. Safe to print on a terminal, and empty where there is nothing to say.
namespace pybpfprof {

// The lines of the user's own code at which tasks waited longest.
std::string waiting_tasks_text(const Profile& profile);

std::string blocked_loops_text(const RecordingInfo& info);

}  // namespace pybpfprof
