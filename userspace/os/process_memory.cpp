#include "os/process_memory.h"

#include <algorithm>
#include <climits>
#include <span>

#include "os/watchdog.h"

namespace pybpfprof {
namespace {

std::optional<std::vector<std::byte>> copy_ranges(int pid, std::span<const iovec> ranges) {
  std::vector<std::byte> bytes;
  while (!ranges.empty()) {
    const auto batch = ranges.first(std::min<size_t>(ranges.size(), IOV_MAX));
    size_t size = 0;
    for (const iovec& range : batch) size += range.iov_len;
    bytes.resize(bytes.size() + size);
    const iovec local{bytes.data() + bytes.size() - size, size};
    if (process_vm_readv(pid, &local, 1, batch.data(), batch.size(), 0) != static_cast<ssize_t>(size)) {
      return std::nullopt;
    }
    ranges = ranges.subspan(batch.size());
  }
  return bytes;
}

}  // namespace

std::optional<std::vector<std::byte>> ProcessMemory::read_ranges(std::vector<iovec> ranges) const {
  return unless_hung({Subject::process, static_cast<uint64_t>(pid_)},
                     [pid = pid_, ranges = std::move(ranges)] { return copy_ranges(pid, ranges); });
}

bool ProcessMemory::read(uint64_t address, void* destination, size_t size) const {
  const auto bytes = read_ranges({{reinterpret_cast<void*>(address), size}});
  if (bytes) std::ranges::copy(*bytes, static_cast<std::byte*>(destination));
  return bytes.has_value();
}

}  // namespace pybpfprof
