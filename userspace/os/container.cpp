#include "os/container.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "os/proc.h"

namespace pybpfprof {
namespace container {
namespace {

constexpr size_t kIdLength = 64;
constexpr size_t kUidLength = 36;
constexpr size_t kStaticPodUidLength = 32;  // A hash of the manifest, with no dashes.
constexpr size_t kShortestPrefix = 4;       // So that a name such as "db" is not taken for the start of an id.
constexpr int kDeepestSearch = 16;

bool is_hex(std::string_view text) { return text.find_first_not_of("0123456789abcdef") == text.npos; }

std::string_view without_suffix(std::string_view text, std::string_view suffix) {
  return text.ends_with(suffix) ? text.substr(0, text.size() - suffix.size()) : text;
}

// ID, RUNTIME-ID or RUNTIME-ID.scope; and SLICE:RUNTIME:ID where kubelet and runtime differ in their cgroup driver.
std::string id_in(std::string_view name) {
  name = without_suffix(name, ".scope");
  const std::string_view id = name.substr(name.find_last_of("-:") + 1);
  // CRI-O's and Podman's monitor has a cgroup that is named after its container.
  const bool is_monitor = without_suffix(name, id).ends_with("conmon-");
  return id.size() == kIdLength && is_hex(id) && !is_monitor ? std::string(id) : "";
}

bool is_uid(std::string_view text) {
  if (text.size() == kStaticPodUidLength) return is_hex(text);
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == 8 || i == 13 || i == 18 || i == 23 ? text[i] != '-' : !is_hex(text.substr(i, 1))) return false;
  }
  return text.size() == kUidLength;
}

// podUID, or PARENT-podUID.slice with _ for each dash.
std::string pod_in(std::string_view name) {
  name = name.substr(0, name.find(':'));
  if (name.ends_with(".slice")) name = without_suffix(name, ".slice").substr(name.rfind('-') + 1);
  if (!name.starts_with("pod")) return "";
  std::string uid(name.substr(3));
  std::ranges::replace(uid, '_', '-');
  return is_uid(uid) ? uid : "";
}

ContainerIdentity identity_in(std::string_view path) {
  ContainerIdentity found;
  for (const std::string& name : std::vector<std::string>(absl::StrSplit(std::string(path), '/'))) {
    if (std::string pod = pod_in(name); !pod.empty()) found = {"", std::move(pod)};
    if (std::string id = id_in(name); !id.empty()) found.id = std::move(id);
  }
  return found;
}

// kubectl shows ids as containerd://ID.
std::string prefix_in(std::string_view given) {
  const size_t scheme = given.find("://");
  std::string prefix = absl::AsciiStrToLower(std::string(scheme == given.npos ? given : given.substr(scheme + 3)));
  if (prefix.size() < kShortestPrefix || prefix.find_first_not_of("0123456789abcdef-") != prefix.npos) {
    throw Error(fmt::format("'{}' is not a container id or a pod UID", given),
                fmt::format("Give at least its first {} digits. For a name, ask: docker inspect -f '{{{{.Id}}}}' NAME, "
                            "or kubectl get pod NAME -o jsonpath='{{.metadata.uid}}'.",
                            kShortestPrefix));
  }
  return prefix;
}

using CgroupsById = std::map<std::string, std::vector<Cgroup>>;

// Cgroups come and go meanwhile, so a folder that cannot be read is passed over.
void search(const std::filesystem::path& folder, std::string_view prefix, uint32_t hierarchy, int depth,
            CgroupsById& found) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (!entry->is_directory(error)) continue;
    const std::string name = entry->path().filename();
    const std::string id = id_in(name).starts_with(prefix) ? id_in(name) : pod_in(name);
    struct stat status {};
    if (id.starts_with(prefix) && stat(entry->path().c_str(), &status) == 0) {
      found[id].push_back({status.st_ino, hierarchy});
    } else if (depth < kDeepestSearch) {
      search(entry->path(), prefix, hierarchy, depth + 1, found);
    }
  }
}

}  // namespace
}  // namespace container

ContainerIdentity container_from_cgroups(std::string_view cgroups) {
  // A runtime need not use every hierarchy of a hybrid host.
  ContainerIdentity best;
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(std::string(cgroups), '\n'))) {
    ContainerIdentity found = container::identity_in(line);
    if (!found.id.empty()) return found;
    if (best.pod.empty()) best = std::move(found);
  }
  return best;
}

std::string pod_from_mounts(std::string_view mounts) {
  constexpr std::string_view kFolder = "/pods/";
  const size_t end = mounts.find("/etc-hosts /etc/hosts ");
  const size_t folder = end == mounts.npos ? end : mounts.rfind(kFolder, end);
  if (folder == mounts.npos) return "";
  const std::string_view uid = mounts.substr(0, end).substr(std::min(end, folder + kFolder.size()));
  return container::is_uid(uid) ? std::string(uid) : "";
}

ContainerIdentity container_of(int pid) {
  const std::string cgroups = read_proc_file(pid, "cgroup").value_or("");
  ContainerIdentity found = container_from_cgroups(cgroups);
  // A sidecar sees paths from its own cgroup, such as /../ID, and so not the pod's name above both.
  if (found.pod.empty() && cgroups.find(":/../") != cgroups.npos) {
    found.pod = pod_from_mounts(read_proc_file(pid, "mountinfo").value_or(""));
  }
  return found;
}

std::vector<Cgroup> find_container(std::string_view id, const std::vector<CgroupMount>& mounts) {
  const std::string prefix = container::prefix_in(id);
  for (const CgroupMount& mount : mounts) {
    container::CgroupsById found;
    container::search(mount.folder, prefix, mount.hierarchy, 0, found);
    if (found.size() == 1) return found.begin()->second;
    if (found.size() > 1) {
      throw Error(fmt::format("{} is the start of {} ids, such as {} and {}", prefix, found.size(),
                              found.begin()->first, found.rbegin()->first),
                  "Give more of it.");
    }
  }
  throw Error(fmt::format("no running container or pod has an id that starts with {}", prefix),
              "Check it with docker ps, podman ps or crictl ps. From inside a container, mount the host's "
              "/sys/fs/cgroup, or share the target's PID namespace and use --all-python.");
}

}  // namespace pybpfprof
