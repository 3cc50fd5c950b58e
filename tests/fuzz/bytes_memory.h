#pragma once

#include <cstring>
#include <span>

#include "base/memory_reader.h"

// An address space in which every address leads somewhere into the same bytes, so that forged pointers are followed.
class BytesMemory : public pybpfprof::MemoryReader {
 public:
  explicit BytesMemory(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  bool read(uint64_t address, void* destination, size_t size) const override {
    if (bytes_.empty() || size > bytes_.size() - address % bytes_.size()) return false;
    std::memcpy(destination, bytes_.data() + address % bytes_.size(), size);
    return true;
  }

 private:
  std::span<const uint8_t> bytes_;
};
