#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/matching.h"

namespace pybpfprof {

struct CommonGround {
  MatchOptions match;
  std::vector<std::string> notes;
};

// What two sets of recordings have in common, and what a reader should know about the rest.
// Throws Error if they cannot be compared.
CommonGround find_common_ground(std::span<const Profile> base, std::span<const Profile> head);

}  // namespace pybpfprof
