#pragma once

#include "bpf/wire.h"

namespace pybpfprof {

// Says, for each system call of this architecture that can block, how to tell what it waits for.
void fill_wait_rules(settings& target);

}  // namespace pybpfprof
