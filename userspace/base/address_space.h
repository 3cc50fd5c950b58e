#pragma once

#include <map>
#include <memory>

#include "base/mapping.h"

namespace pybpfprof {

// A process's executable mappings. Copies share their memory until one changes, as forked processes do.
// The kernel reports no unmapping, so a mapping stays until another covers it.
class AddressSpace {
 public:
  void add(const Mapping& mapping);

  void clear();

  // Null if nothing is there. Lasts until the next add().
  const Mapping* find(uint64_t address) const;

  // By start address.
  const std::map<uint64_t, Mapping>& mappings() const { return *mappings_; }

  // Goes up with each change.
  uint64_t revision() const { return revision_; }

 private:
  std::shared_ptr<std::map<uint64_t, Mapping>> mappings_ = std::make_shared<std::map<uint64_t, Mapping>>();
  uint64_t revision_ = 0;
};

}  // namespace pybpfprof
