#pragma once

#include <cstdlib>
#include <sstream>

#include "formats/output.h"
#include "formats/pprof.h"

namespace pybpfprof {

// Whatever a reader accepts must be writable in every format, and must survive being stored.
inline void check_every_format(const Profile& profile) {
  for (int number = 0; number <= static_cast<int>(Format::tree); ++number) {
    const auto format = static_cast<Format>(number);
    std::ostringstream out;
    if (!is_timeline(format) || !profile.timeline.empty()) write_format(out, profile, format);
  }
  if (decode_pprof(encode_pprof(profile)).total_periods() != profile.total_periods()) std::abort();
}

}  // namespace pybpfprof
