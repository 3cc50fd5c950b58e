#include "native/function_starts.h"

#include <dwarf.h>

namespace pybpfprof {
namespace {

// In the encodings that every linker uses.
struct SearchTableHeader {
  uint8_t version;
  uint8_t pointer_encoding;
  uint8_t count_encoding;
  uint8_t table_encoding;
  int32_t eh_frame;
  uint32_t count;
};

struct SearchTableRow {
  int32_t function;  // From the header.
  int32_t description;
};

}  // namespace

FunctionStarts::FunctionStarts(const ElfFile& file) : file_(file) {
  const auto segment = std::ranges::find(file.segments(), Elf64_Word{PT_GNU_EH_FRAME}, &Elf64_Phdr::p_type);
  if (segment == file.segments().end()) return;
  const auto header = file.read_value<SearchTableHeader>(segment->p_vaddr);
  if (header && header->version == 1 && (header->pointer_encoding & 7) == DW_EH_PE_udata4 &&
      header->count_encoding == DW_EH_PE_udata4 && header->table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
    header_address_ = segment->p_vaddr;
    count_ = header->count;
  }
}

std::optional<uint64_t> FunctionStarts::at_or_before(uint64_t address) const {
  const uint64_t table = header_address_ + sizeof(SearchTableHeader);
  std::optional<uint64_t> best;
  for (uint64_t low = 0, high = count_; low < high;) {
    const uint64_t middle = (low + high) / 2;
    const auto row = file_.read_value<SearchTableRow>(table + middle * sizeof(SearchTableRow));
    if (!row) return std::nullopt;
    if (const uint64_t start = header_address_ + row->function; start <= address) {
      best = start;
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return best;
}

}  // namespace pybpfprof
