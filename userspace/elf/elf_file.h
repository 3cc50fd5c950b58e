#pragma once

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/mapping.h"
#include "base/memory_reader.h"
#include "base/unique_fd.h"

namespace pybpfprof {

struct ElfSymbol {
  uint64_t address = 0;
  uint64_t size = 0;
};

// A symbol table and its string table, as ranges of the file.
struct ElfSymbolSection {
  uint64_t offset = 0;
  uint64_t count = 0;
  uint64_t names_offset = 0;
  uint64_t names_size = 0;
};

// An ELF file that belongs to someone else. It is read with pread and never mapped, so that truncating it cannot
// raise SIGBUS, and no size in it is trusted. Each part is read at its first use. Addresses are link-time addresses.
// Used from one thread.
class ElfFile : public MemoryReader {
 public:
  // Empty unless it is a regular file that starts with an ELF header.
  static std::optional<ElfFile> open(UniqueFd fd);

  // 64-bit, and for this machine's architecture. Any other file has no segments, sections or symbols.
  bool is_native() const;

  // A symbol that .dynsym defines. Found by its hash, as the dynamic linker finds it, so no section header is needed.
  std::optional<ElfSymbol> exported_symbol(std::string_view name) const;

  // A symbol that .symtab defines, under its name or as link-time optimisation renames it. Scans the whole table.
  std::optional<ElfSymbol> local_symbol(std::string_view name) const;

  std::optional<uint64_t> section_address(std::string_view name) const;

  // Fails for .bss, which the file does not hold.
  bool read(uint64_t address, void* destination, size_t size) const override;

  // What a process that has this mapping of the file adds to its addresses.
  std::optional<uint64_t> load_bias(const Mapping& mapping) const;

  // In hexadecimal. Empty if the file has none.
  std::string build_id() const;

  const std::vector<Elf64_Phdr>& segments() const;
  const std::vector<Elf64_Shdr>& sections() const;
  const Elf64_Shdr* section(std::string_view name) const;
  std::string_view name_of(const Elf64_Shdr& section) const;

  // `type` is SHT_SYMTAB or SHT_DYNSYM.
  std::optional<ElfSymbolSection> symbol_section(uint32_t type) const;
  std::string symbol_name(const ElfSymbolSection& table, uint32_t name_offset) const;

  // Calls visit(const Elf64_Sym&) for each entry, and holds only a few in memory at a time.
  template <typename Visit>
  void for_each_symbol(const ElfSymbolSection& table, Visit visit) const {
    constexpr uint64_t kBatch = 4096;
    for (uint64_t first = 0; first < table.count; first += kBatch) {
      const auto batch =
          read_array<Elf64_Sym>(table.offset + first * sizeof(Elf64_Sym), std::min(kBatch, table.count - first));
      if (batch.empty()) return;
      for (const Elf64_Sym& symbol : batch) visit(symbol);
    }
  }

  // By offset in the file. All of the elements, or none.
  template <typename T>
  std::vector<T> read_array(uint64_t offset, uint64_t count) const {
    if (count > std::min(size_, kLargestTable) / sizeof(T)) return {};
    std::vector<T> elements(count);
    if (!read_at(offset, elements.data(), count * sizeof(T))) return {};
    return elements;
  }
  bool read_at(uint64_t offset, void* destination, size_t size) const;

  const Elf64_Ehdr& header() const { return header_; }
  int fd() const { return fd_.get(); }
  uint64_t size() const { return size_; }

  // A sparse file can be of any size at no cost to its owner, so the file's size is no bound on time or memory.
  static constexpr uint64_t kLargestTable = uint64_t{256} << 20;

 private:
  // Addresses from the dynamic segment; 0 where it has none.
  struct DynamicTables {
    uint64_t symbols = 0;
    uint64_t names = 0;
    uint64_t names_size = 0;
    uint64_t gnu_hash = 0;
    uint64_t sysv_hash = 0;
  };

  ElfFile(UniqueFd fd, const Elf64_Ehdr& header, uint64_t size) : fd_(std::move(fd)), header_(header), size_(size) {}

  std::optional<uint64_t> offset_of(uint64_t address, uint64_t size) const;
  const DynamicTables& dynamic_tables() const;
  std::optional<ElfSymbolSection> dynamic_symbols() const;
  std::optional<ElfSymbol> exported_at(uint32_t index, std::string_view name) const;
  std::optional<ElfSymbol> find_by_gnu_hash(std::string_view name) const;
  std::optional<ElfSymbol> find_by_sysv_hash(std::string_view name) const;

  UniqueFd fd_;
  Elf64_Ehdr header_;
  uint64_t size_;
  mutable std::optional<std::vector<Elf64_Phdr>> segments_;
  mutable std::optional<std::vector<Elf64_Shdr>> sections_;
  mutable std::optional<std::vector<char>> section_names_;
  mutable std::optional<DynamicTables> dynamic_tables_;
};

}  // namespace pybpfprof
