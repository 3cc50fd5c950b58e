#include "os/checked_memory.h"

#include <algorithm>
#include <cstring>

#include "os/process_memory.h"

namespace pybpfprof {
namespace {

// Copying this many bytes costs less than one more range. It is less than a page, so it crosses no hole.
constexpr uint64_t kLongestBridge = 256;

// A busy process frees an object and makes another at its address within microseconds, so by chance one pass can
// see the same mixture of old and new as the first reading did.
constexpr size_t kPasses = 2;

}  // namespace

bool CheckedMemory::read(uint64_t address, void* destination, size_t size) const {
  if (!cache_.read(address, destination, size)) return false;
  if (size == 0) return true;
  parts_.push_back({address, size, seen_.size()});
  const auto* bytes = static_cast<const std::byte*>(destination);
  seen_.insert(seen_.end(), bytes, bytes + size);
  return true;
}

void CheckedMemory::restart() {
  parts_.clear();
  seen_.clear();
}

bool CheckedMemory::is_unchanged() {
  std::ranges::sort(parts_, {}, &Part::address);
  std::vector<iovec> ranges;
  std::vector<size_t> places;  // Of each part in one pass's copy.
  places.reserve(parts_.size());
  size_t pass_size = 0;
  uint64_t end = 0;
  for (const Part& part : parts_) {
    if (ranges.empty() || part.address > end + kLongestBridge) {
      ranges.push_back({reinterpret_cast<void*>(part.address), 0});
      end = part.address;
    }
    places.push_back(pass_size + part.address - end);
    const uint64_t growth = std::max(end, part.address + part.size) - end;
    ranges.back().iov_len += growth;
    pass_size += growth;
    end += growth;
  }

  std::vector<iovec> passes;
  for (size_t pass = 0; pass < kPasses; ++pass) passes.insert(passes.end(), ranges.begin(), ranges.end());
  const auto copied = ProcessMemory(cache_.pid()).read_ranges(std::move(passes));
  if (!copied) return false;
  const std::vector<std::byte>& now = *copied;
  for (size_t pass = 0; pass < kPasses; ++pass) {
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (std::memcmp(&now[pass * pass_size + places[i]], &seen_[parts_[i].offset], parts_[i].size) != 0) return false;
    }
  }
  return true;
}

}  // namespace pybpfprof
