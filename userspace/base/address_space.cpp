#include "base/address_space.h"

namespace pybpfprof {

void AddressSpace::add(const Mapping& mapping) {
  if (mappings_.use_count() > 1) mappings_ = std::make_shared<std::map<uint64_t, Mapping>>(*mappings_);
  auto entry = mappings_->upper_bound(mapping.start);
  if (entry != mappings_->begin() && std::prev(entry)->second.end > mapping.start) --entry;
  while (entry != mappings_->end() && entry->first < mapping.end) {
    Mapping covered = std::move(entry->second);
    entry = mappings_->erase(entry);
    if (covered.start < mapping.start) mappings_->emplace(covered.start, covered).first->second.end = mapping.start;
    if (covered.end > mapping.end) {
      covered.file_offset += mapping.end - covered.start;
      covered.start = mapping.end;
      mappings_->emplace(mapping.end, std::move(covered));
    }
  }
  mappings_->emplace(mapping.start, mapping);
  ++revision_;
}

void AddressSpace::clear() {
  mappings_ = std::make_shared<std::map<uint64_t, Mapping>>();
  ++revision_;
}

const Mapping* AddressSpace::find(uint64_t address) const {
  auto entry = mappings_->upper_bound(address);
  if (entry == mappings_->begin() || address >= (--entry)->second.end) return nullptr;
  return &entry->second;
}

}  // namespace pybpfprof
