// The input is an ELF file. libdw's share of the work happens in the sandbox, where a crash is not a finding.

#include "native/binary.h"

using namespace pybpfprof;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  auto file = elf_file_of({reinterpret_cast<const char*>(data), size});
  if (!file) return 0;
  file->exported_symbol("outer");
  file->local_symbol("inner");
  file->load_bias({.start = 0x10000, .end = 0x12000, .file_offset = 0x1000});

  std::vector<uint64_t> addresses{file->header().e_entry};
  for (const Elf64_Phdr& segment : file->segments()) {
    if (!(segment.p_flags & PF_X) || addresses.size() > 8) continue;
    for (const uint64_t eighth : {1, 3, 5, 7}) addresses.push_back(segment.p_vaddr + segment.p_filesz / 8 * eighth);
  }
  static DwarfReader reader(std::chrono::milliseconds(200));
  Binary binary(std::move(*file), "/nonexistent/fuzzed.so", UniqueFd(), reader);
  for (const uint64_t address : addresses) {
    CodeSite& site = binary.site_at(address);
    binary.function_of(site);
    binary.source_frames(site);
  }
  return 0;
}
