#pragma once

#include <iosfwd>

#include "formats/view_options.h"
#include "profile/profile.h"

namespace pybpfprof {

// What Python's pstats module loads. Sampling cannot count calls, so the call counts are numbers of samples.
void write_pstats(std::ostream& out, const Profile& profile, const ViewOptions& view);

}  // namespace pybpfprof
