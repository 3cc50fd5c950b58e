#pragma once

#include <iosfwd>

#include "formats/view_options.h"
#include "profile/profile.h"

namespace pybpfprof {

// The interactive report: one page that needs no network. Its script and style are in page/.
// With ViewOptions::baseline it shows what changed.
void write_html(std::ostream& out, const Profile& profile, const ViewOptions& view);

}  // namespace pybpfprof
