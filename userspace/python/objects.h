#pragma once

#include <optional>
#include <string>

#include "base/memory_reader.h"
#include "python/layout.h"

namespace pybpfprof {

constexpr size_t kLongestText = 4096;  // In characters. As long as a path can be.

// A `str` (of bytes, on 2.7) as valid UTF-8. One of more than `limit` characters is cut, and ends in "...".
std::optional<std::string> read_text(const MemoryReader& memory, const Layout& layout, uint64_t address,
                                     size_t limit = kLongestText);

// A `bytes`. Empty also if it is longer than `limit`.
std::optional<std::string> read_bytes(const MemoryReader& memory, const Layout& layout, uint64_t address, size_t limit);

}  // namespace pybpfprof
