#pragma once

#include <sys/uio.h>

#include "base/memory_reader.h"

namespace pybpfprof {

// Another process's memory, read while it runs.
class ProcessMemory : public MemoryReader {
 public:
  explicit ProcessMemory(int pid) : pid_(pid) {}

  bool read(uint64_t address, void* destination, size_t size) const override {
    const iovec local{destination, size};
    const iovec remote{reinterpret_cast<void*>(address), size};
    return process_vm_readv(pid_, &local, 1, &remote, 1, 0) == static_cast<ssize_t>(size);
  }

 private:
  int pid_;
};

}  // namespace pybpfprof
