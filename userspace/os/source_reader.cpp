#include "os/source_reader.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/stat.h>

#include <climits>
#include <cstring>
#include <future>
#include <sstream>
#include <thread>

#include "os/mapped_file.h"
#include "os/watchdog.h"

namespace pybpfprof {
namespace {

constexpr uint32_t kFileCapabilities = 1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH;

std::string read_up_to(const UniqueFd& file, size_t size) {
  std::string bytes(size, '\0');
  size_t filled = 0;
  for (ssize_t count = 0; filled < size && (count = read(file.get(), &bytes[filled], size - filled)) > 0;)
    filled += count;
  bytes.resize(filled);
  return bytes;
}

// A folder in /proc keeps standing for one process, even if its pid is used again.
class ProcessFolder {
 public:
  explicit ProcessFolder(int pid) : folder_(::open(fmt::format("/proc/{}", pid).c_str(), O_PATH | O_CLOEXEC)) {}

  UniqueFd open(const char* name, int flags = O_RDONLY) const {
    return UniqueFd(openat(folder_.get(), name, flags | O_CLOEXEC));
  }
  std::string text(const char* name) const { return read_up_to(open(name), 16 << 10); }

  std::string link(const char* name) const {
    std::string target(PATH_MAX, '\0');
    target.resize(std::max<ssize_t>(readlinkat(folder_.get(), name, target.data(), target.size()), 0));
    return target;
  }

  std::optional<Duration> start_time() const {
    const std::string stat = text("stat");
    if (stat.empty()) return std::nullopt;
    std::istringstream fields(stat.substr(stat.rfind(')') + 1));
    std::string skipped;
    for (int field = 3; field < 22; ++field) fields >> skipped;
    int64_t ticks = 0;
    if (!(fields >> ticks)) return std::nullopt;
    return Duration(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK) * ticks;
  }

  // True after the exec of a set-user-ID program, whose rights the Python before it never had.
  bool gained_rights() const {
    const std::string bytes = text("auxv");
    Elf64_auxv_t entry{};
    for (size_t at = 0; at + sizeof entry <= bytes.size(); at += sizeof entry) {
      std::memcpy(&entry, &bytes[at], sizeof entry);
      if (entry.a_type == AT_SECURE) return entry.a_un.a_val != 0;
    }
    return true;
  }

 private:
  UniqueFd folder_;
};

// Start times in /proc include it, and Clock does not.
Duration time_suspended() {
  const TimePoint now = Clock::now();
  timespec since_boot{};
  clock_gettime(CLOCK_BOOTTIME, &since_boot);
  return std::chrono::seconds(since_boot.tv_sec) + Duration(since_boot.tv_nsec) - now.time_since_epoch();
}

std::istringstream status_field(const std::string& status, const std::string& name) {
  const size_t start = status.find("\n" + name + ":");
  const size_t end = start == std::string::npos ? start : status.find('\n', start + 1);
  if (end == std::string::npos) return {};
  return std::istringstream(status.substr(start + name.size() + 2, end - start - name.size() - 2));
}

AccessRights credentials_of(const ProcessFolder& process) {
  const std::string status = process.text("status");
  AccessRights found;
  uint64_t effective = 0;
  uint64_t permitted = 0;
  // The fourth id is the one that the file system goes by.
  const bool complete = status_field(status, "Uid") >> found.uid >> found.uid >> found.uid >> found.uid &&
                        status_field(status, "Gid") >> found.gid >> found.gid >> found.gid >> found.gid &&
                        status_field(status, "CapEff") >> std::hex >> effective &&
                        status_field(status, "CapPrm") >> std::hex >> permitted;
  if (!complete || process.gained_rights()) return {};
  std::istringstream groups = status_field(status, "Groups");
  for (gid_t group = 0; groups >> group;) found.groups.push_back(group);
  // Anybody can have every capability in a user namespace of their own.
  if (process.link("ns/user") == ProcessFolder(getpid()).link("ns/user")) {
    found.capabilities = effective & kFileCapabilities;
    found.may_change = (permitted & (kFileCapabilities | 1U << CAP_SETUID | 1U << CAP_SETGID)) != 0;
  }
  return found;
}

std::optional<std::string> read_source_file(const FileView& view, const std::string& path) {
  if (path.find('\0') != std::string::npos || path.starts_with('<')) return std::nullopt;
  const std::string whole = path.starts_with('/') ? path : view.identity.working_folder + "/" + path;
  const UniqueFd file = open_file_in(view.root, whole);
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || static_cast<size_t>(status.st_size) > kMaxSourceBytes) return std::nullopt;
  std::string text = read_up_to(file, status.st_size);
  if (text.empty() || text.find('\0') != std::string::npos) return std::nullopt;
  return text;
}

std::optional<FileAccess> look_up_access(int pid, TimePoint seen_at) {
  const ProcessFolder process(pid);
  const std::optional<Duration> start = process.start_time();
  if (!start || *start > seen_at.time_since_epoch() + time_suspended()) return std::nullopt;

  FileView view{.root = process.open("root", O_PATH), .mount_namespace = process.open("ns/mnt")};
  struct stat root {};
  struct stat mounts {};
  if (fstat(view.root.get(), &root) != 0 || fstat(view.mount_namespace.get(), &mounts) != 0) return std::nullopt;
  std::string folder = process.link("cwd");
  if (const std::string prefix = process.link("root"); folder.starts_with(prefix)) folder.erase(0, prefix.size());
  view.identity = {mounts.st_ino, root.st_dev, root.st_ino, folder};
  AccessRights credentials = credentials_of(process);
  if (process.link("root").empty()) return std::nullopt;  // It ended in the meantime.
  return FileAccess{std::make_shared<FileView>(std::move(view)), std::move(credentials)};
}

}  // namespace

std::optional<FileAccess> file_access_of(int pid, TimePoint seen_at) {
  return unless_hung({Subject::process, static_cast<uint64_t>(pid)}, [=] { return look_up_access(pid, seen_at); });
}

std::vector<std::optional<std::string>> read_source_files(const FileAccess& access,
                                                          const std::vector<std::string>& paths, size_t budget,
                                                          TimePoint deadline) {
  using Texts = std::vector<std::optional<std::string>>;
  std::packaged_task<Texts()> task([access, paths, budget] {
    Texts texts(paths.size());
    if (!assume(access.credentials)) return texts;
    for (size_t i = 0, bytes = 0; i < paths.size() && bytes < budget; ++i) {
      texts[i] = read_source_file(*access.view, paths[i]);
      bytes += texts[i] ? texts[i]->size() : 0;
    }
    return texts;
  });
  std::future<Texts> texts = task.get_future();
  std::thread(std::move(task)).detach();
  return texts.wait_until(deadline) == std::future_status::ready ? texts.get() : Texts(paths.size());
}

}  // namespace pybpfprof
