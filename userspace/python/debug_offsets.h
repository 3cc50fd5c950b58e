#pragma once

#include <optional>
#include <vector>

#include "base/memory_reader.h"
#include "python/offset_table.h"

// From 3.13 _PyRuntime starts with a description of the runtime's own structs.
namespace pybpfprof {

struct DebugOffsetsHeader {
  uint64_t version = 0;  // As PY_VERSION_HEX.
  bool free_threaded = false;
};

// Empty if the runtime does not start with the cookie.
std::optional<DebugOffsetsHeader> read_debug_offsets_header(const MemoryReader& file, uint64_t runtime);

// The one of `series` that fits the description, or else the newest; corrected by the description either way. A
// member that may have moved and is not described is forgotten. Empty if the description cannot be read.
std::optional<OffsetTable> table_described(const MemoryReader& file, uint64_t runtime,
                                           const std::vector<OffsetTable>& series);

}  // namespace pybpfprof
