#pragma once

#include <iosfwd>

#include "formats/view_options.h"
#include "profile/profile.h"

namespace pybpfprof {

// A "sampled" profile for each measure, in the format of https://www.speedscope.app/file-format-schema.json.
void write_speedscope(std::ostream& out, const Profile& profile, const ViewOptions& view);

}  // namespace pybpfprof
