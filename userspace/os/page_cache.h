#pragma once

#include <array>
#include <memory>

#include "base/memory_reader.h"

namespace pybpfprof {

// Another process's memory, a page at a time. A page costs little more than a word, and Python keeps objects of one
// size together, so one system call serves many small reads. What it returns is as old as the last forget().
class PageCache : public MemoryReader {
 public:
  bool read(uint64_t address, void* destination, size_t size) const override;

  // Also forgets.
  void set_process(int pid);
  int pid() const { return pid_; }

  void forget() { ++generation_; }

 private:
  static constexpr size_t kPageSize = 4096;
  static constexpr size_t kSlots = 256;

  struct Tag {
    uint64_t page = 0;
    uint64_t generation = 0;
  };

  const std::byte* page_at(uint64_t page) const;

  int pid_ = 0;
  uint64_t generation_ = 1;
  mutable std::array<Tag, kSlots> tags_{};
  std::unique_ptr<std::byte[]> pages_ = std::make_unique_for_overwrite<std::byte[]>(kSlots * kPageSize);
};

}  // namespace pybpfprof
