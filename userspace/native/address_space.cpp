#include "native/address_space.h"

namespace pybpfprof {

AddressSpace AddressSpace::forked(int child_pid) const {
  AddressSpace child = *this;
  child.pid_ = child_pid;
  return child;
}

void AddressSpace::add(const Mapping& mapping) {
  if (mapping.start >= mapping.end) return;
  if (!root_) root_ = binaries_->root_of(pid_);
  for (auto next = regions_by_end_.upper_bound(mapping.start);
       next != regions_by_end_.end() && next->second.mapping.start < mapping.end;) {
    Mapping& old = next->second.mapping;
    if (old.start < mapping.start) {
      regions_by_end_.emplace(mapping.start, next->second).first->second.mapping.end = mapping.start;
    }
    if (old.end > mapping.end) {
      old.file_offset += mapping.end - old.start;
      old.start = mapping.end;
      break;
    }
    next = regions_by_end_.erase(next);
  }
  regions_by_end_.emplace(mapping.end, CodeRegion{mapping});
}

const CodeRegion* AddressSpace::region_at(uint64_t address) {
  const auto found = regions_by_end_.upper_bound(address);
  if (found == regions_by_end_.end() || address < found->second.mapping.start) return nullptr;
  CodeRegion& region = found->second;
  if (!std::exchange(region.is_opened, true)) {
    region.binary = binaries_->open(pid_, region.mapping, *root_);
    const auto bias = region.binary ? region.binary->file().load_bias(region.mapping) : std::nullopt;
    if (!bias) region.binary.reset();
    region.load_bias = bias.value_or(region.mapping.start - region.mapping.file_offset);
  }
  return &region;
}

}  // namespace pybpfprof
