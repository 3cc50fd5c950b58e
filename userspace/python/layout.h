#pragma once

#include <optional>

#include "bpf/wire.h"
#include "python/line_table.h"
#include "python/offset_table.h"

namespace pybpfprof {

// How one build of CPython arranges its structs.
struct Layout {
  PythonVersion version;
  OffsetTable offsets;
  python_layout walker{};  // The part that the BPF walker needs.
  LineFormat line_format{};
  uint32_t first_traceable = 0;  // In a code object. 0 before 3.11.
  uint32_t text_compact_shift = 0;
  uint32_t text_data_pointer = 0;  // In a string that is not compact.
};

// Empty if a member lies beyond what the walker copies, as it can in a forged description.
std::optional<Layout> layout_of(const PythonVersion& version, const OffsetTable& offsets);

}  // namespace pybpfprof
