#pragma once

#include <absl/container/flat_hash_map.h>
#include <elfutils/libdw.h>

#include <vector>

#include "native/dwarf_reader.h"

namespace pybpfprof {

// Finds source lines and inlined calls in one file's DWARF, a compilation unit at a time. Runs in the sandbox.
class SourceIndex {
 public:
  explicit SourceIndex(Dwarf* dwarf);

  // The function that holds the address, then those inlined into it, outermost first. Empty if DWARF does not tell.
  std::vector<SourceFrame> frames_at(uint64_t address);

 private:
  struct Range {
    uint64_t start;
    uint64_t end;
    Dwarf_Die entry;
  };
  using Ranges = std::vector<Range>;

  static void add_ranges(Ranges& ranges, Dwarf_Die entry);
  static Dwarf_Die* find(Ranges& sorted, uint64_t address);
  Ranges& functions_of(Dwarf_Die* unit);

  Ranges units_;
  absl::flat_hash_map<Dwarf_Off, Ranges> functions_;
};

}  // namespace pybpfprof
