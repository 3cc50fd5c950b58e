#include "push/spool.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/unique_fd.h"
#include "os/invoking_user.h"
#include "os/output_file.h"

namespace pybpfprof {

void create_spool(const std::filesystem::path& folder) {
  std::filesystem::path path;
  for (const auto& component : folder) {
    path /= component;
    if (mkdir(path.c_str(), 0750) != 0) {
      if (errno == EEXIST) continue;
      throw os_error("cannot create the folder " + path.string(), "Choose a folder that you may write.");
    }
    if (const auto user = invoking_user()) {
      const UniqueFd made(open(path.c_str(), O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
      std::ignore = fchown(made.get(), user->uid, user->gid);
    }
  }
}

std::vector<SpoolFile> open_spool(const std::filesystem::path& folder) {
  create_spool(folder);
  const OutputFile trial(folder / "trial");
  std::vector<SpoolFile> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    struct stat status {};
    if (lstat(entry.path().c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    if (name.starts_with(".pybpfprof-") && name.ends_with(".tmp")) {
      unlink(entry.path().c_str());
    } else {
      files.push_back({name, static_cast<uint64_t>(status.st_size)});
    }
  }
  return files;
}

void write_to_spool(const std::filesystem::path& file, std::string_view content) {
  create_spool(file.parent_path());
  OutputFile(file).commit(content);
}

}  // namespace pybpfprof
