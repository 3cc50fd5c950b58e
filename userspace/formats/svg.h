#pragma once

#include <iosfwd>

#include "formats/view_options.h"
#include "profile/profile.h"

namespace pybpfprof {

// A flame graph. A picture wherever scripts do not run; opened by itself it also zooms and searches.
void write_svg(std::ostream& out, const Profile& profile, const ViewOptions& view);

}  // namespace pybpfprof
