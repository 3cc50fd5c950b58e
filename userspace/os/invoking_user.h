#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace pybpfprof {

struct User {
  uid_t uid = 0;
  gid_t gid = 0;
  std::string name;
  std::string home;  // Empty if the user has no entry in the password database.
};

// Who ran sudo. Empty unless we are root and that was somebody else.
std::optional<User> invoking_user();

}  // namespace pybpfprof
