#pragma once

#include <sys/types.h>

#include <compare>
#include <cstdint>
#include <vector>

namespace pybpfprof {

// What decides which files a process can open.
struct AccessRights {
  uid_t uid = 65534;  // nobody
  gid_t gid = 65534;
  std::vector<gid_t> groups;
  uint32_t capabilities = 0;  // Only those that override file permissions.

  bool may_change = false;  // It holds the capabilities to become somebody else.

  // A privileged process may give its rights up at any moment, so they say nothing about what it does later.
  bool is_privileged() const { return uid == 0 || may_change; }

  auto operator<=>(const AccessRights&) const = default;
};

// Gives the calling thread these rights for good. If it cannot take the ids, it still loses its other capabilities.
bool assume(const AccessRights& wanted);

}  // namespace pybpfprof
