#include "os/page_cache.h"

#include <algorithm>
#include <cstring>

#include "os/process_memory.h"

namespace pybpfprof {

void PageCache::set_process(int pid) {
  pid_ = pid;
  forget();
}

const std::byte* PageCache::page_at(uint64_t page) const {
  const size_t slot = (page * 0x9e3779b97f4a7c15 >> 32) % kSlots;  // Arenas are aligned, so low bits collide.
  std::byte* copy = pages_.get() + slot * kPageSize;
  Tag& tag = tags_[slot];
  if (tag.page == page && tag.generation == generation_) return copy;
  tag = {};
  if (!ProcessMemory(pid_).read(page * kPageSize, copy, kPageSize)) return nullptr;
  tag = {page, generation_};
  return copy;
}

bool PageCache::read(uint64_t address, void* destination, size_t size) const {
  if (size > kPageSize) return ProcessMemory(pid_).read(address, destination, size);
  for (auto* out = static_cast<std::byte*>(destination); size > 0;) {
    const std::byte* page = address < kPageSize ? nullptr : page_at(address / kPageSize);
    if (!page) return false;
    const size_t part = std::min(size, kPageSize - address % kPageSize);
    std::memcpy(out, page + address % kPageSize, part);
    out += part;
    address += part;
    size -= part;
  }
  return true;
}

}  // namespace pybpfprof
