// ElfFile's ways of finding symbols.

#include <cstring>

#include "elf/elf_file.h"

namespace pybpfprof {
namespace {

constexpr uint32_t kLongestHashChain = 4096;  // Real ones have a few entries; a corrupt one may be a loop.
constexpr uint64_t kMostDynamicEntries = 4096;
constexpr uint64_t kLongestSymbolName = 16384;

struct GnuHashHeader {
  uint32_t bucket_count;
  uint32_t first_symbol;
  uint32_t filter_words;
  uint32_t filter_shift;

  uint64_t bucket(uint64_t table, uint64_t index) const {
    return table + sizeof *this + uint64_t{filter_words} * 8 + index * 4;
  }
  uint64_t chain(uint64_t table, uint32_t symbol) const {
    return bucket(table, uint64_t{bucket_count} + (symbol - first_symbol));
  }
};

struct SysvHashHeader {
  uint32_t bucket_count;
  uint32_t symbol_count;
};

uint32_t gnu_hash_of(std::string_view name) {
  uint32_t hash = 5381;
  for (const uint8_t byte : name) hash = hash * 33 + byte;
  return hash;
}

uint32_t sysv_hash_of(std::string_view name) {
  uint32_t hash = 0;
  for (const uint8_t byte : name) {
    hash = (hash << 4) + byte;
    hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
  }
  return hash;
}

}  // namespace

const ElfFile::DynamicTables& ElfFile::dynamic_tables() const {
  if (dynamic_tables_) return *dynamic_tables_;
  DynamicTables tables;
  const auto segment = std::ranges::find(segments(), Elf64_Word{PT_DYNAMIC}, &Elf64_Phdr::p_type);
  if (segment != segments().end()) {
    const uint64_t count = std::min(segment->p_filesz / sizeof(Elf64_Dyn), kMostDynamicEntries);
    for (const Elf64_Dyn& entry : read_array<Elf64_Dyn>(segment->p_offset, count)) {
      if (entry.d_tag == DT_NULL) break;
      if (entry.d_tag == DT_SYMTAB) tables.symbols = entry.d_un.d_ptr;
      if (entry.d_tag == DT_STRTAB) tables.names = entry.d_un.d_ptr;
      if (entry.d_tag == DT_STRSZ) tables.names_size = entry.d_un.d_val;
      if (entry.d_tag == DT_GNU_HASH) tables.gnu_hash = entry.d_un.d_ptr;
      if (entry.d_tag == DT_HASH) tables.sysv_hash = entry.d_un.d_ptr;
    }
  }
  return dynamic_tables_.emplace(tables);
}

std::optional<ElfSymbol> ElfFile::exported_symbol(std::string_view name) const {
  if (dynamic_tables().gnu_hash) return find_by_gnu_hash(name);
  if (dynamic_tables().sysv_hash) return find_by_sysv_hash(name);
  return std::nullopt;
}

std::optional<ElfSymbol> ElfFile::exported_at(uint32_t index, std::string_view name) const {
  const auto symbol = read_value<Elf64_Sym>(dynamic_tables().symbols + index * sizeof(Elf64_Sym));
  if (!symbol || symbol->st_shndx == SHN_UNDEF) return std::nullopt;
  std::string found(name.size() + 1, '\0');
  if (!read(dynamic_tables().names + symbol->st_name, found.data(), found.size())) return std::nullopt;
  if (!found.starts_with(name) || found.back() != '\0') return std::nullopt;
  return ElfSymbol{symbol->st_value, symbol->st_size};
}

std::optional<ElfSymbol> ElfFile::find_by_gnu_hash(std::string_view name) const {
  const uint64_t table = dynamic_tables().gnu_hash;
  const auto header = read_value<GnuHashHeader>(table);
  if (!header || header->bucket_count == 0) return std::nullopt;
  const uint32_t hash = gnu_hash_of(name);
  const uint32_t first = read_value<uint32_t>(header->bucket(table, hash % header->bucket_count)).value_or(0);
  if (first == 0 || first < header->first_symbol) return std::nullopt;
  for (uint32_t index = first; index - first < kLongestHashChain; ++index) {
    const auto link = read_value<uint32_t>(header->chain(table, index));
    if (!link) break;
    if ((*link | 1) == (hash | 1)) {
      if (const auto symbol = exported_at(index, name)) return symbol;
    }
    if (*link & 1) break;  // The chain's last.
  }
  return std::nullopt;
}

std::optional<ElfSymbol> ElfFile::find_by_sysv_hash(std::string_view name) const {
  const uint64_t table = dynamic_tables().sysv_hash;
  const auto header = read_value<SysvHashHeader>(table);
  if (!header || header->bucket_count == 0) return std::nullopt;
  const auto word = [&](uint64_t at) { return read_value<uint32_t>(table + sizeof *header + at * 4).value_or(0); };
  uint32_t index = word(sysv_hash_of(name) % header->bucket_count);
  for (uint32_t steps = 0; index != 0 && steps < kLongestHashChain; ++steps) {
    if (const auto symbol = exported_at(index, name)) return symbol;
    index = word(uint64_t{header->bucket_count} + index);
  }
  return std::nullopt;
}

// The dynamic segment does not say how many symbols there are, but its hash table covers them all.
std::optional<ElfSymbolSection> ElfFile::dynamic_symbols() const {
  const DynamicTables& tables = dynamic_tables();
  const auto symbols = offset_of(tables.symbols, sizeof(Elf64_Sym));
  const auto names = offset_of(tables.names, tables.names_size);
  if (!tables.symbols || !symbols || !names) return std::nullopt;
  uint32_t count = 0;
  if (tables.sysv_hash) {
    count = read_value<SysvHashHeader>(tables.sysv_hash).value_or(SysvHashHeader{}).symbol_count;
  } else if (const auto header = read_value<GnuHashHeader>(tables.gnu_hash); header && tables.gnu_hash) {
    const auto buckets = offset_of(header->bucket(tables.gnu_hash, 0), 4);
    if (!buckets) return std::nullopt;
    for (const uint32_t first : read_array<uint32_t>(*buckets, header->bucket_count)) count = std::max(count, first);
    for (uint32_t steps = 0; count != 0 && steps < kLongestHashChain; ++steps) {
      if (read_value<uint32_t>(header->chain(tables.gnu_hash, count++)).value_or(1) & 1) break;
    }
  }
  if (count > kLargestTable / sizeof(Elf64_Sym)) return std::nullopt;
  return ElfSymbolSection{*symbols, count, *names, tables.names_size};
}

std::optional<ElfSymbolSection> ElfFile::symbol_section(uint32_t type) const {
  for (const Elf64_Shdr& table : sections()) {
    if (table.sh_type != type || table.sh_link >= sections().size() || table.sh_size > kLargestTable) continue;
    const Elf64_Shdr& names = sections()[table.sh_link];
    return ElfSymbolSection{table.sh_offset, table.sh_size / sizeof(Elf64_Sym), names.sh_offset, names.sh_size};
  }
  return type == SHT_DYNSYM ? dynamic_symbols() : std::nullopt;
}

std::string ElfFile::symbol_name(const ElfSymbolSection& table, uint32_t name_offset) const {
  if (name_offset >= table.names_size) return {};
  for (const uint64_t most : {uint64_t{256}, kLongestSymbolName}) {
    const auto bytes =
        read_array<char>(table.names_offset + name_offset, std::min(most, table.names_size - name_offset));
    const auto end = std::ranges::find(bytes, '\0');
    if (end != bytes.end()) return {bytes.begin(), end};
  }
  return {};
}

std::optional<ElfSymbol> ElfFile::local_symbol(std::string_view name) const {
  const auto table = symbol_section(SHT_SYMTAB);
  if (!table) return std::nullopt;
  const auto names = read_array<char>(table->names_offset, table->names_size);
  std::optional<ElfSymbol> exact, renamed;
  for_each_symbol(*table, [&](const Elf64_Sym& symbol) {
    if (exact || symbol.st_shndx == SHN_UNDEF || symbol.st_name >= names.size()) return;
    std::string_view rest(&names[symbol.st_name], names.size() - symbol.st_name);
    if (!rest.starts_with(name)) return;
    rest.remove_prefix(name.size());
    const ElfSymbol found{symbol.st_value, symbol.st_size};
    if (rest.starts_with('\0')) exact = found;
    if (!renamed && (rest.starts_with(".lto_priv.") || rest.starts_with(".llvm."))) renamed = found;
  });
  return exact ? exact : renamed;
}

}  // namespace pybpfprof
