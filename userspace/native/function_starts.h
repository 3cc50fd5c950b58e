#pragma once

#include <optional>

#include "elf/elf_file.h"

namespace pybpfprof {

// Where functions begin, from the search table in .eh_frame_hdr, which stripping leaves in place.
class FunctionStarts {
 public:
  // The file must outlive this.
  explicit FunctionStarts(const ElfFile& file);

  // The table has no ends: this is the address's own function only if there is an unwind rule for the address.
  std::optional<uint64_t> at_or_before(uint64_t address) const;

 private:
  const ElfFile& file_;
  uint64_t header_address_ = 0;
  uint32_t count_ = 0;
};

}  // namespace pybpfprof
