#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace pybpfprof {

// An address space that may be gone, or may change between two reads.
class MemoryReader {
 public:
  virtual ~MemoryReader() = default;

  // All of the bytes, or false.
  virtual bool read(uint64_t address, void* destination, size_t size) const = 0;

  template <typename T>
  std::optional<T> read_value(uint64_t address) const {
    T value;
    return read(address, &value, sizeof value) ? std::optional(value) : std::nullopt;
  }
};

}  // namespace pybpfprof
