#pragma once

#include <iosfwd>

#include "profile/profile.h"

// Profile::timeline in the two formats of ui.perfetto.dev. Both throw Error if it was not kept.
namespace pybpfprof {

// Chrome's trace events, which other viewers read as well.
void write_trace_json(std::ostream& out, const Profile& profile);

// Perfetto's own protobuf, which is a fraction of the size.
void write_perfetto(std::ostream& out, const Profile& profile);

}  // namespace pybpfprof
