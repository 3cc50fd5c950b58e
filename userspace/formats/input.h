#pragma once

#include <string>
#include <vector>

#include "profile/profile.h"

namespace pybpfprof {

// Reads pprof or folded stacks, gzipped or not, whatever the file's name. "-" is standard input.
// Throws Error with the file's name and the place of the damage. The limits are in input_limits.h.
Profile read_profile(const std::string& path);

// `path` itself, or the pprof and folded files of that folder in the order of their names. Of files that differ only
// in their endings, which are one recording in two formats, only the pprof file. Throws Error if there are none.
std::vector<std::string> profile_files(const std::string& path);

}  // namespace pybpfprof
