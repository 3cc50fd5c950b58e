#pragma once

#include <cstdint>
#include <string_view>

namespace pybpfprof {

enum class LineFormat : uint8_t {
  unsigned_steps,  // co_lnotab of 2.7
  signed_steps,    // co_lnotab of 3.6 to 3.9
  ranges,          // co_linetable of 3.10
  locations,       // co_linetable from 3.11
};

// The line of the instruction at `position`, which is as in a frame_record. An instruction that has no line of its
// own gets that of the one before it. Any bytes are safe.
int line_at(LineFormat format, std::string_view table, int first_line, int position);

}  // namespace pybpfprof
