#include "os/mapped_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

namespace pybpfprof {
namespace {

// O_PATH names a file without opening it, which for a device could have effects.
constexpr int kLocateOnly = O_PATH | O_CLOEXEC;

UniqueFd locate_in(const UniqueFd& root, const std::string& path) {
  const open_how how{.flags = kLocateOnly, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  return UniqueFd(static_cast<int>(syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)));
}

uint64_t file_system_of(const UniqueFd& file) {
  struct statfs status;
  return fstatfs(file.get(), &status) == 0 ? static_cast<uint32_t>(status.f_type) : 0;
}

UniqueFd open_if_regular(const UniqueFd& located) {
  struct stat status;
  if (fstat(located.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  // The kernel's own files look regular, but reading one can block or consume it, as with /proc/kmsg.
  for (const uint64_t kind : {PROC_SUPER_MAGIC, SYSFS_MAGIC, DEBUGFS_MAGIC, TRACEFS_MAGIC}) {
    if (file_system_of(located) == kind) return {};
  }
  // O_NONBLOCK, or the holder of a lease on the file could make us wait.
  return UniqueFd(open(fmt::format("/proc/self/fd/{}", located.get()).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

bool is_behind(const UniqueFd& located, const Mapping& mapping) {
  struct stat status;
  if (fstat(located.get(), &status) != 0 || status.st_ino != mapping.inode) return false;
  if (status.st_dev == mapping.device) return true;
  // These give stat a device for each layer or subvolume, which is not the one that mappings report.
  const uint64_t kind = file_system_of(located);
  return kind == OVERLAYFS_SUPER_MAGIC || kind == BTRFS_SUPER_MAGIC;
}

}  // namespace

UniqueFd open_root_of(int pid) { return UniqueFd(open(fmt::format("/proc/{}/root", pid).c_str(), kLocateOnly)); }

UniqueFd open_own_root() { return UniqueFd(open("/", kLocateOnly)); }

UniqueFd open_file_in(const UniqueFd& root, const std::string& path) { return open_if_regular(locate_in(root, path)); }

UniqueFd open_mapped_file(int pid, const Mapping& mapping) { return open_mapped_file(pid, mapping, open_root_of(pid)); }

UniqueFd open_mapped_file(int pid, const Mapping& mapping, const UniqueFd& root) {
  if (mapping.inode == 0) return {};
  const std::string link = fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, mapping.start, mapping.end);
  UniqueFd located(open(link.c_str(), kLocateOnly));
  // The link needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE, and goes when the range is split or unmapped.
  if (!is_behind(located, mapping)) located = locate_in(root, mapping.path);
  if (!is_behind(located, mapping)) located = locate_in(open_own_root(), mapping.path);
  return is_behind(located, mapping) ? open_if_regular(located) : UniqueFd();
}

}  // namespace pybpfprof
