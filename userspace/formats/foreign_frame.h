#pragma once

#include <string_view>

#include "profile/profile.h"

namespace pybpfprof {

// Other tools do not tell a frame's kind, so it goes by the looks of its name and source file.
inline FrameKind guess_frame_kind(std::string_view name, std::string_view file) {
  if (file.empty()) return name.starts_with('[') && name.ends_with(']') ? FrameKind::marker : FrameKind::native;
  for (const std::string_view ending : {".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".rs", ".go", ".s", ".S", ".pyx"}) {
    if (file.ends_with(ending)) return FrameKind::native;
  }
  return FrameKind::python;  // Scripts often have no ending at all.
}

}  // namespace pybpfprof
