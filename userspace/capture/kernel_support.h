#pragma once

#include <string_view>

#include "base/error.h"
#include "base/time.h"

// What this kernel and these privileges allow, and how to say so.
namespace pybpfprof {

// Whether a BPF read of user memory can freeze this kernel (fixed by Linux commit d319f344561d).
// The arguments are those of uname -r and uname -v; Debian gives the upstream release only in the second.
bool kernel_can_freeze(std::string_view release, std::string_view build);

// Throws Error for what is known to fail, or to be unsafe, before anything is loaded.
void check_kernel(Duration period);

Error load_error(int code);
Error timer_error(int code);

}  // namespace pybpfprof
