#include "os/privileges.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "os/proc.h"

namespace pybpfprof {

bool has_capability(int capability) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  syscall(SYS_capget, &header, sets.data());
  const auto has = [&](int one) { return (sets.at(CAP_TO_INDEX(one)).effective & CAP_TO_MASK(one)) != 0; };
  const bool was_split_off = capability == CAP_BPF || capability == CAP_PERFMON || capability == CAP_CHECKPOINT_RESTORE;
  return has(capability) || (was_split_off && has(CAP_SYS_ADMIN));
}

bool is_in_user_namespace() {
  constexpr ino_t kInitialNamespace = 0xeffffffd;  // The kernel's PROC_USER_INIT_INO.
  struct stat status {};
  return stat("/proc/self/ns/user", &status) == 0 && status.st_ino != kInitialNamespace;
}

bool has_seccomp_filter() { return field_of(read_system_file("/proc/self/status").value_or(""), "Seccomp") > 0; }

}  // namespace pybpfprof
