#pragma once

#include <algorithm>
#include <string_view>

#include "profile/recording_info.h"

namespace pybpfprof {

// Unless it is there already.
inline void add_note(RecordingInfo& info, std::string_view text) {
  if (std::ranges::count(info.notes, text) == 0) info.notes.emplace_back(text);
}

}  // namespace pybpfprof
