#pragma once

#include <elfutils/libdw.h>

#include "native/dwarf_reader.h"

namespace pybpfprof {

// Has libdw evaluate the call-frame information for an address. Runs in the sandbox.
std::optional<RuleRange> evaluate_call_frames(Dwarf_CFI* information, uint64_t address);

}  // namespace pybpfprof
