#pragma once

#include <sys/stat.h>

#include <map>
#include <memory>

#include "base/mapping.h"
#include "native/binary.h"

namespace pybpfprof {

struct ProcessRoot {
  UniqueFd folder;
  UniqueFd mounts;  // The namespace. Without it, what is mounted below the root goes with the last process.
};

// The binaries that samples have been seen in, each once. It must outlive them.
class Binaries {
 public:
  // Starts the sandbox now, so that a machine that cannot have one gets an Error and not stacks full of gaps.
  void check() { reader_.start(); }

  // Null if the mapping has no ELF file of this architecture behind it, or the file is out of reach.
  std::shared_ptr<Binary> open(int pid, const Mapping& mapping, const UniqueFd& root);

  // Whether the file has been written to since it was opened.
  bool is_outdated(const Binary& binary, const Mapping& mapping) const;

  // One serves all the processes that have the same root.
  std::shared_ptr<const ProcessRoot> root_of(int pid);

  // Closes the binaries that no process has used since the last call.
  void close_unused();

 private:
  struct Entry {
    std::shared_ptr<Binary> binary;
    struct stat status;
    bool is_recent = true;
  };

  std::shared_ptr<Binary> open_vdso();

  DwarfReader reader_;
  std::map<std::pair<uint64_t, uint64_t>, Entry> by_device_and_inode_;
  std::shared_ptr<Binary> vdso_;
  std::map<std::pair<uint64_t, uint64_t>, std::weak_ptr<const ProcessRoot>> roots_by_mount_and_inode_;
};

}  // namespace pybpfprof
