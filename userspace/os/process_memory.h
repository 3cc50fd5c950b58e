#pragma once

#include <sys/uio.h>

#include <vector>

#include "base/memory_reader.h"

namespace pybpfprof {

// Another process's memory, read while it runs. A read that hangs fails; see os/watchdog.h.
class ProcessMemory : public MemoryReader {
 public:
  explicit ProcessMemory(int pid) : pid_(pid) {}

  bool read(uint64_t address, void* destination, size_t size) const override;

  // The bytes of all the ranges, back to back. Empty if any is missing.
  std::optional<std::vector<std::byte>> read_ranges(std::vector<iovec> ranges) const;

 private:
  int pid_;
};

}  // namespace pybpfprof
