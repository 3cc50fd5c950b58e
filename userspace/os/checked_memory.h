#pragma once

#include <vector>

#include "os/page_cache.h"

namespace pybpfprof {

// Remembers what was read from a running process, to tell afterwards whether all of it held at one moment.
class CheckedMemory : public MemoryReader {
 public:
  explicit CheckedMemory(PageCache& cache) : cache_(cache) {}

  bool read(uint64_t address, void* destination, size_t size) const override;

  // Calls `reading`, which reads through this object, until what it read was still there afterwards.
  // Empty if the process changed it each time.
  template <typename Reading>
  auto read_consistently(Reading reading) -> std::optional<decltype(reading())> {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      restart();
      auto result = reading();
      if (is_unchanged()) return result;
      cache_.forget();
    }
    return std::nullopt;
  }

 private:
  static constexpr int kAttempts = 4;

  struct Part {
    uint64_t address;
    size_t size;
    size_t offset;  // In `seen_`.
  };

  void restart();
  bool is_unchanged();

  PageCache& cache_;
  mutable std::vector<Part> parts_;
  mutable std::vector<std::byte> seen_;
};

}  // namespace pybpfprof
