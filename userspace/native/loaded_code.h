#pragma once

#include <map>
#include <memory>

#include "base/address_space.h"
#include "native/binaries.h"

namespace pybpfprof {

struct CodeRegion {
  Mapping mapping;
  std::shared_ptr<Binary> binary;  // Null for generated code, and where the file is corrupt or out of reach.
  uint64_t load_bias = 0;          // Without a binary, what turns an address into an offset in the file.
};

// The binaries behind one process's mappings. A file is opened only when an address in it is first looked up.
// A copy serves a forked child.
class LoadedCode {
 public:
  // Takes hold of the process's root, so that a container's files can still be opened after it has ended.
  LoadedCode(int pid, std::shared_ptr<Binaries> binaries)
      : binaries_(std::move(binaries)), root_(binaries_->root_of(pid)) {}

  // Comes before each round of look-ups, which `mappings` must outlast. `pid` may be any thread of the process.
  void follow(const AddressSpace& mappings, int pid);

  // Null outside all code. Lasts until the next follow().
  const CodeRegion* region_at(uint64_t address);

 private:
  std::shared_ptr<Binaries> binaries_;
  std::shared_ptr<const ProcessRoot> root_;
  const AddressSpace* mappings_ = nullptr;
  int pid_ = 0;
  uint64_t revision_ = 0;
  std::map<uint64_t, CodeRegion> regions_by_end_;
};

}  // namespace pybpfprof
