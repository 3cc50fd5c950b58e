#include "os/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <climits>
#include <deque>
#include <filesystem>
#include <ostream>
#include <random>
#include <vector>

#include "base/error.h"
#include "os/invoking_user.h"

namespace pybpfprof {
namespace {

Error write_error(const std::string& path, int code = errno) {
  const char* remedy = code == ENOSPC || code == EDQUOT ? "Free some space, or choose a file on another disk."
                       : code == EPIPE                  ? "The program at the other end of the pipe ended early."
                       : code == ENOENT                 ? "Create the folder first, or choose another."
                       : code == EISDIR                 ? "Name a file in that folder."
                                                        : "Choose a file that you may write.";
  return os_error(fmt::format("cannot write {}", path == "-" ? "to standard output" : path), remedy, code);
}

bool is_trusted_owner(uid_t owner) {
  const auto user = invoking_user();
  return owner == 0 || owner == geteuid() || (user && owner == user->uid);
}

// Links in /proc, such as the one behind /dev/stdout, are the kernel's own, and only it can follow them.
bool is_procfs(const UniqueFd& folder) {
  struct statfs status {};
  return fstatfs(folder.get(), &status) == 0 && status.f_type == PROC_SUPER_MAGIC;
}

void prepend_components(std::deque<std::string>& components, const std::filesystem::path& path) {
  components.insert(components.begin(), path.begin(), path.end());
}

class DescriptorBuffer : public std::streambuf {
 public:
  DescriptorBuffer(int fd, const std::string& path) : fd_(fd), path_(path) { setp(bytes_.data(), &bytes_.back()); }

 private:
  int_type overflow(int_type character) override {
    sync();
    return character == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(character));
  }

  int sync() override {
    for (const char* next = pbase(); next < pptr();) {
      const ssize_t written = write(fd_, next, pptr() - next);
      if (written < 0 && errno != EINTR) throw write_error(path_);
      if (written > 0) next += written;
    }
    setp(pbase(), epptr());
    return 0;
  }

  int fd_;
  const std::string& path_;
  std::vector<char> bytes_ = std::vector<char>(1 << 16);
};

void write_through(int fd, const std::string& path, const std::function<void(std::ostream&)>& write) {
  DescriptorBuffer buffer(fd, path);
  std::ostream stream(&buffer);
  stream.exceptions(std::ios::badbit);  // Lets the buffer's Error through.
  write(stream);
  stream.flush();
}

// A new file that only we can read, and that goes away unless it is renamed.
class PendingFile {
 public:
  PendingFile(int folder, const std::string& path)
      : folder_(folder),
        name_(fmt::format(".pybpfprof-{:08x}.tmp", std::random_device{}())),
        file_(openat(folder, name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) {
    if (!file_) throw write_error(path);
  }
  ~PendingFile() {
    if (!name_.empty()) unlinkat(folder_, name_.c_str(), 0);
  }

  int fd() const { return file_.get(); }

  bool rename_to(const std::string& name) {
    if (renameat(folder_, name_.c_str(), folder_, name.c_str()) != 0) return false;
    name_.clear();
    return true;
  }

 private:
  int folder_;
  std::string name_;
  UniqueFd file_;
};

// That of the file being replaced, unless a stranger chose it.
mode_t mode_for(int folder, const std::string& name) {
  struct stat older {};
  if (fstatat(folder, name.c_str(), &older, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(older.st_mode) &&
      is_trusted_owner(older.st_uid)) {
    return older.st_mode & 0666;
  }
  static const mode_t mask = [] {
    const mode_t current = umask(077);
    umask(current);
    return current;
  }();
  return 0666 & ~mask;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) throw Error("the name of an output file is empty", "Give a name, or - for standard output.");
  if (path_ == "-") {
    stream_ = UniqueFd(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    if (!stream_) throw write_error(path_);
    return;
  }
  resolve();
  if (!is_stream()) const PendingFile trial(folder_.get(), path_);
}

// Walks the path by hand, to see who owns each symbolic link before following it.
void OutputFile::resolve() {
  constexpr int kMaxLinks = 40;
  std::deque<std::string> components;
  prepend_components(components, path_);
  folder_ = UniqueFd(open(".", O_PATH | O_CLOEXEC));
  for (int links = 0; !components.empty();) {
    name_ = components.front().empty() ? "." : components.front();
    components.pop_front();
    const bool in_procfs = is_procfs(folder_);
    UniqueFd entry(openat(folder_.get(), name_.c_str(), O_PATH | O_CLOEXEC | (in_procfs ? 0 : O_NOFOLLOW)));
    if (!entry && errno == ENOENT && components.empty()) return;
    struct stat status {};
    if (!entry || fstat(entry.get(), &status) != 0) throw write_error(path_);

    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !is_trusted_owner(status.st_uid) && !in_procfs) {
      throw Error(fmt::format("cannot write {}: '{}' is a link or special file of another user (uid {})", path_, name_,
                              status.st_uid),
                  "Choose another name, or give the path that the link stands for.");
    }
    if (S_ISLNK(status.st_mode)) {
      std::string target(PATH_MAX, '\0');
      const ssize_t size = readlinkat(entry.get(), "", target.data(), target.size());
      if (size <= 0 || ++links > kMaxLinks) throw write_error(path_, size < 0 ? errno : ELOOP);
      prepend_components(components, target.substr(0, size));
    } else if (!components.empty()) {
      folder_ = std::move(entry);
    } else if (S_ISDIR(status.st_mode)) {
      throw write_error(path_, EISDIR);
    } else if (in_procfs || !S_ISREG(status.st_mode)) {
      open_stream(in_procfs ? 0 : O_NOFOLLOW);
    } else if (faccessat(folder_.get(), name_.c_str(), W_OK, AT_EACCESS) != 0) {
      throw write_error(path_);
    }
  }
}

void OutputFile::open_stream(int flags) {
  stream_ = UniqueFd(openat(folder_.get(), name_.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC | flags));
  if (!stream_) throw write_error(path_);
}

void OutputFile::commit(const std::function<void(std::ostream&)>& write) const {
  if (is_stream()) return write_through(stream_.get(), path_, write);

  PendingFile pending(folder_.get(), path_);
  write_through(pending.fd(), path_, write);
  // Some file systems have no owners or modes (FAT, shares of a virtual machine). The data matters more.
  fchmod(pending.fd(), mode_for(folder_.get(), name_));
  if (const auto user = invoking_user()) std::ignore = fchown(pending.fd(), user->uid, user->gid);
  if (fsync(pending.fd()) != 0 || !pending.rename_to(name_)) throw write_error(path_);
}

void OutputFile::commit(std::string_view content) const {
  commit([&](std::ostream& out) { out << content; });
}

}  // namespace pybpfprof
