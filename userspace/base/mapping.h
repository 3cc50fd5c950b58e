#pragma once

#include <cstdint>
#include <string>

namespace pybpfprof {

// An executable range of a process's address space.
struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t file_offset = 0;
  uint64_t device = 0;
  uint64_t inode = 0;  // 0 where no file is behind it: JIT code, the vDSO.
  std::string path;    // As the process sees it. It may name another file by now, or none.
};

}  // namespace pybpfprof
