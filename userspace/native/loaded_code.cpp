#include "native/loaded_code.h"

#include <tuple>

namespace pybpfprof {

void LoadedCode::follow(const AddressSpace& mappings, int pid) {
  mappings_ = &mappings;
  pid_ = pid;
  if (std::exchange(revision_, mappings.revision()) == mappings.revision()) return;
  const auto identity = [](const Mapping& m) { return std::tie(m.start, m.end, m.file_offset, m.device, m.inode); };
  std::erase_if(regions_by_end_, [&](const auto& entry) {
    const CodeRegion& region = entry.second;
    const Mapping* now = mappings.find(region.mapping.start);
    return !now || identity(*now) != identity(region.mapping) ||
           (region.binary && binaries_->is_outdated(*region.binary, *now));
  });
}

const CodeRegion* LoadedCode::region_at(uint64_t address) {
  const auto known = regions_by_end_.upper_bound(address);
  if (known != regions_by_end_.end() && address >= known->second.mapping.start) return &known->second;
  const Mapping* mapping = mappings_->find(address);
  if (!mapping) return nullptr;
  auto binary = binaries_->open(pid_, *mapping, root_->folder);
  const auto bias = binary ? binary->file().load_bias(*mapping) : std::nullopt;
  return &(regions_by_end_[mapping->end] = {*mapping, bias ? std::move(binary) : nullptr,
                                            bias.value_or(mapping->start - mapping->file_offset)});
}

}  // namespace pybpfprof
