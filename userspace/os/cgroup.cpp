#include "os/cgroup.h"

#include <fmt/core.h>
#include <mntent.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <sstream>

#include "base/error.h"
#include "os/proc.h"

namespace pybpfprof {
namespace {

// Lines are "hierarchy:controller,controller:path".
std::optional<uint32_t> v1_hierarchy_of(const mntent& mount, const std::string& own_cgroups) {
  std::istringstream lines(own_cgroups);
  for (std::string line; std::getline(lines, line);) {
    const size_t start = line.find(':') + 1;
    const std::string controller = line.substr(start, line.find_first_of(",:", start) - start);
    if (!controller.empty() && !controller.starts_with("name=") && hasmntopt(&mount, controller.c_str())) {
      return std::stoul(line);
    }
  }
  return std::nullopt;
}

std::optional<Cgroup> cgroup_at(const std::string& folder, const CgroupMount& mount) {
  struct stat found {};
  struct stat root {};
  if (stat(folder.c_str(), &found) != 0 || stat(mount.folder.c_str(), &root) != 0) return std::nullopt;
  if (!S_ISDIR(found.st_mode) || found.st_dev != root.st_dev) return std::nullopt;
  return Cgroup{found.st_ino, mount.hierarchy};  // A cgroup's inode number is its id.
}

}  // namespace

std::vector<CgroupMount> cgroup_mounts() {
  const std::string own_cgroups = read_system_file("/proc/self/cgroup").value_or("");
  const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent("/proc/self/mounts", "re"), endmntent);
  std::vector<CgroupMount> mounts;
  while (const mntent* mount = table ? getmntent(table.get()) : nullptr) {
    const std::string_view type = mount->mnt_type;
    if (type == "cgroup2") mounts.push_back({mount->mnt_dir, 0});
    if (type != "cgroup") continue;
    if (const auto hierarchy = v1_hierarchy_of(*mount, own_cgroups)) mounts.push_back({mount->mnt_dir, *hierarchy});
  }
  std::ranges::stable_sort(mounts, {}, &CgroupMount::hierarchy);
  return mounts;
}

Cgroup find_cgroup(const std::string& path) {
  // An unset shell variable must not widen the target to the whole machine.
  if (path.empty()) throw Error("--cgroup has an empty path", "Name a cgroup, or use --all-python.");
  const std::vector<CgroupMount> mounts = cgroup_mounts();
  if (mounts.empty()) {
    throw Error("no cgroup file system is mounted", "Mount one: mount -t cgroup2 none /sys/fs/cgroup");
  }
  for (const bool with_mount_point : {true, false}) {
    for (const CgroupMount& mount : mounts) {
      if (const auto cgroup = cgroup_at(with_mount_point ? path : mount.folder + "/" + path, mount)) return *cgroup;
    }
  }
  throw Error(
      fmt::format("there is no cgroup {}", path),
      fmt::format("Name a folder below {}. /proc/PID/cgroup shows which one a process is in.", mounts.front().folder));
}

}  // namespace pybpfprof
