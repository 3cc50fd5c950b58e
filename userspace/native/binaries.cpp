#include "native/binaries.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/auxv.h>

#include <tuple>

#include "os/mapped_file.h"
#include "os/watchdog.h"

namespace pybpfprof {
namespace {

// Not the change time, which unlinking moves too.
auto version_of(const struct stat& file) {
  return std::tuple(file.st_dev, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

// Empty also if its file system does not answer.
UniqueFd open_if_it_answers(int pid, const Mapping& mapping, const UniqueFd& root) {
  const auto own_root = std::make_shared<UniqueFd>(fcntl(root.get(), F_DUPFD_CLOEXEC, 0));
  return unless_hung({Subject::file, mapping.device << 32 ^ mapping.inode}, [=] {
    UniqueFd file = open_mapped_file(pid, mapping, *own_root);
    char first = 0;
    return pread(file.get(), &first, 1, 0) == 1 ? std::move(file) : UniqueFd();
  });
}

}  // namespace

std::shared_ptr<Binary> Binaries::open(int pid, const Mapping& mapping, const UniqueFd& root) {
  if (mapping.inode == 0) return mapping.path == "[vdso]" ? open_vdso() : nullptr;
  const std::pair key(mapping.device, mapping.inode);
  const auto known = by_device_and_inode_.find(key);
  // A known file is held open, so its inode has not gone to another, and it serves when the path is out of reach.
  UniqueFd fd = open_if_it_answers(pid, mapping, root);
  struct stat status;
  if (known != by_device_and_inode_.end()) {
    Entry& entry = known->second;
    if (fstat(fd ? fd.get() : entry.binary->file().fd(), &status) == 0 &&
        version_of(status) == version_of(entry.status)) {
      entry.is_recent = true;
      return entry.binary;
    }
  }
  auto file = ElfFile::open(std::move(fd));
  if (!file || !file->is_native() || fstat(file->fd(), &status) != 0) return nullptr;
  auto binary = std::make_shared<Binary>(std::move(*file), mapping.path, root, reader_);
  by_device_and_inode_.insert_or_assign(key, Entry{binary, status});
  return binary;
}

bool Binaries::is_outdated(const Binary& binary, const Mapping& mapping) const {
  const auto known = by_device_and_inode_.find({mapping.device, mapping.inode});
  if (known == by_device_and_inode_.end()) return false;
  struct stat status;
  return known->second.binary.get() != &binary ||
         (fstat(binary.file().fd(), &status) == 0 && version_of(status) != version_of(known->second.status));
}

// The kernel gives the same one to every process of our architecture.
std::shared_ptr<Binary> Binaries::open_vdso() {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (vdso_ || !header) return vdso_;
  const size_t size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
  auto file = elf_file_of({reinterpret_cast<const char*>(header), size});
  if (file) vdso_ = std::make_shared<Binary>(std::move(*file), "", UniqueFd(), reader_);
  return vdso_;
}

std::shared_ptr<const ProcessRoot> Binaries::root_of(int pid) {
  UniqueFd mounts(::open(fmt::format("/proc/{}/ns/mnt", pid).c_str(), O_RDONLY | O_CLOEXEC));
  auto root = std::make_shared<const ProcessRoot>(ProcessRoot{open_root_of(pid), std::move(mounts)});
  struct statx status;
  if (statx(root->folder.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status) != 0)
    return root;
  auto& known = roots_by_mount_and_inode_[{status.stx_mnt_id, status.stx_ino}];
  if (known.expired()) known = root;
  return known.lock();
}

void Binaries::close_unused() {
  for (auto next = by_device_and_inode_.begin(); next != by_device_and_inode_.end();) {
    Entry& entry = next->second;
    const bool is_mapped = entry.binary.use_count() > 1;
    next = std::exchange(entry.is_recent, is_mapped) || is_mapped ? std::next(next) : by_device_and_inode_.erase(next);
  }
  std::erase_if(roots_by_mount_and_inode_, [](const auto& entry) { return entry.second.expired(); });
}

}  // namespace pybpfprof
