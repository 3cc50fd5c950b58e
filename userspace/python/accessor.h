#pragma once

#include <optional>

#include "base/memory_reader.h"

namespace pybpfprof {

// The address of the variable that `T* f() { return variable; }` at `function` loads.
std::optional<uint64_t> variable_returned_by(const MemoryReader& file, uint64_t function);

}  // namespace pybpfprof
