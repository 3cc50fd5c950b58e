#pragma once

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "base/unique_fd.h"
#include "os/access_rights.h"

// A target chooses the names of its own files, and we are root. So they are opened as the target would open them.
namespace pybpfprof {

// A process's view of the file system. It outlasts the process.
struct FileView {
  // Equal for processes that see the same files under the same names.
  struct Identity {
    ino_t mount_namespace = 0;
    dev_t root_device = 0;
    ino_t root_inode = 0;
    std::string working_folder;

    auto operator<=>(const Identity&) const = default;
  };

  Identity identity;
  UniqueFd root;
  UniqueFd mount_namespace;  // Keeps a container's mounts in place after its last process.
};

struct FileAccess {
  std::shared_ptr<const FileView> view;
  AccessRights credentials;
};

// Empty if the process is gone, or if the one with that pid began after `seen_at` and so is another.
std::optional<FileAccess> file_access_of(int pid, TimePoint seen_at);

constexpr size_t kMaxSourceBytes = 2 << 20;

// The text of each path, or none. Reads only regular text files of at most kMaxSourceBytes that lie inside the root and
// that the credentials allow, and stops at `budget` bytes in all. Gives up on a file system that hangs past `deadline`.
std::vector<std::optional<std::string>> read_source_files(const FileAccess& access,
                                                          const std::vector<std::string>& paths, size_t budget,
                                                          TimePoint deadline);

}  // namespace pybpfprof
