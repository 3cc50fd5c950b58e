#pragma once

#include <functional>
#include <iosfwd>
#include <string_view>

#include "formats/view_options.h"
#include "profile/profile.h"

namespace pybpfprof {

// One sorted line for each stack. A semicolon or control character in a name becomes \xNN.
void write_folded(std::ostream& out, const Profile& profile, const ViewOptions& view);

// Reads ours, py-spy's and the like from pieces of any size; an empty piece is the end. Group frames and closing state
// markers become labels again. Throws Error with the number of the line.
Profile read_folded(const std::function<std::string_view()>& next_piece);

}  // namespace pybpfprof
