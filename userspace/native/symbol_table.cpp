#include "native/symbol_table.h"

#include <algorithm>
#include <tuple>

#include "native/symbol_names.h"

namespace pybpfprof {
namespace {

constexpr size_t kMostFunctions = 4'000'000;
constexpr ptrdiff_t kMostNeighbours = 32;  // Aliases of a function, and symbols inside it.

// Of aliases, the one that people write: "malloc", not "__libc_malloc".
auto obscurity_of(std::string_view symbol) {
  const std::string_view name = function_of_symbol(symbol);
  const bool is_obsolete = symbol.find('@') != std::string_view::npos && symbol.find("@@") == std::string_view::npos;
  return std::tuple(is_obsolete || name == "cfree", name.find_first_not_of('_'), name.size(), name);
}

}  // namespace

SymbolTable::SymbolTable(const ElfFile& file, uint32_t type)
    : file_(&file), section_(file.symbol_section(type).value_or(ElfSymbolSection{})) {
  entries_.reserve(std::min<uint64_t>(section_.count, kMostFunctions));
  file.for_each_symbol(section_, [this](const Elf64_Sym& symbol) {
    const int kind = ELF64_ST_TYPE(symbol.st_info);
    const bool may_be_code = kind == STT_FUNC || kind == STT_GNU_IFUNC || (kind == STT_NOTYPE && symbol.st_size != 0);
    if (may_be_code && symbol.st_shndx != SHN_UNDEF && entries_.size() < kMostFunctions) {
      entries_.push_back({symbol.st_value, static_cast<uint32_t>(symbol.st_size), symbol.st_name});
    }
  });
  // A merge sort, because linkers leave long sorted runs.
  std::stable_sort(entries_.begin(), entries_.end(), [](auto& a, auto& b) { return a.address < b.address; });
}

std::optional<SymbolTable::Function> SymbolTable::find(uint64_t address, std::optional<uint64_t> known_start) const {
  const auto after = std::ranges::upper_bound(entries_, address, {}, &Entry::address);
  std::optional<Function> best;
  for (auto entry = after; entry != entries_.begin() && after - entry < kMostNeighbours;) {
    --entry;
    if (best && entry->address != best->address) break;
    if (entry->size == 0 ? entry->address != known_start : address - entry->address >= entry->size) continue;
    std::string symbol = file_->symbol_name(section_, entry->name);
    if (symbol.empty() || (best && obscurity_of(best->symbol) <= obscurity_of(symbol))) continue;
    best = Function{entry->address, std::move(symbol)};
  }
  return best;
}

}  // namespace pybpfprof
