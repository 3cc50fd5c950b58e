#include "os/access_rights.h"

#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

namespace pybpfprof {

// For the calling thread alone, which is why these are not libc's wrappers.
bool assume(const AccessRights& wanted) {
  const bool has_groups = syscall(SYS_setgroups, wanted.groups.size(), wanted.groups.data()) == 0;
  setfsgid(wanted.gid);
  setfsuid(wanted.uid);
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return false;
  sets[0].effective = sets[0].permitted & wanted.capabilities;
  sets[1].effective = 0;
  // Without root we cannot change groups, but can still read for a process of our own user.
  return syscall(SYS_capset, &header, sets.data()) == 0 && static_cast<uid_t>(setfsuid(-1)) == wanted.uid &&
         static_cast<gid_t>(setfsgid(-1)) == wanted.gid && (has_groups || wanted.uid == getuid());
}

}  // namespace pybpfprof
