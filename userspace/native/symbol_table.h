#pragma once

#include <optional>
#include <string>
#include <vector>

#include "elf/elf_file.h"

namespace pybpfprof {

// A file's functions by address. Their names stay in the file, which must outlive the table, until they are asked for.
class SymbolTable {
 public:
  struct Function {
    uint64_t address = 0;
    std::string symbol;
  };

  // `type` is SHT_SYMTAB or SHT_DYNSYM.
  SymbolTable(const ElfFile& file, uint32_t type);

  // The function whose range holds the address. Assembly often gives its symbols no size: such a one counts only if
  // it is at `known_start`, where the unwind information says that the function begins.
  std::optional<Function> find(uint64_t address, std::optional<uint64_t> known_start) const;

 private:
  struct Entry {
    uint64_t address;
    uint32_t size;
    uint32_t name;
  };

  const ElfFile* file_;
  ElfSymbolSection section_;
  std::vector<Entry> entries_;
};

}  // namespace pybpfprof
