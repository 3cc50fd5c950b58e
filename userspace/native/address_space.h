#pragma once

#include <map>
#include <memory>

#include "base/mapping.h"
#include "native/binaries.h"

namespace pybpfprof {

struct CodeRegion {
  Mapping mapping;
  std::shared_ptr<Binary> binary;  // Null for generated code, and where the file is corrupt or out of reach.
  uint64_t load_bias = 0;          // Without a binary, what turns an address into an offset in the file.
  bool is_opened = false;
};

// The code of one process. A file is opened only when an address in it is first looked up.
class AddressSpace {
 public:
  AddressSpace(int pid, Binaries& binaries) : pid_(pid), binaries_(&binaries) {}

  AddressSpace forked(int child_pid) const;

  // It takes the place of whatever it overlaps. That is how unloaded libraries go: unmapping is not reported.
  void add(const Mapping& mapping);

  // Null outside all code. Lasts until the next add().
  const CodeRegion* region_at(uint64_t address);

 private:
  int pid_;
  Binaries* binaries_;
  std::shared_ptr<const UniqueFd> root_;
  std::map<uint64_t, CodeRegion> regions_by_end_;
};

}  // namespace pybpfprof
