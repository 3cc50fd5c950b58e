#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace pybpfprof {

struct DirectoryUser {
  std::string home;
  std::vector<gid_t> groups;
};

// A user whom only LDAP, SSSD or the like knows. A static program cannot load their modules, so this runs the host's
// getent and id. Empty if they do not know the user either.
std::optional<DirectoryUser> find_directory_user(uid_t uid);

}  // namespace pybpfprof
