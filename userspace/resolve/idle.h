#pragma once

#include "profile/profile.h"

namespace pybpfprof {

// Whether a thread that blocks with this stack is parked in a pool or an event loop, waiting for work.
bool is_idle(const Profile& profile, StackId stack);

}  // namespace pybpfprof
