#include "native/kernel_symbols.h"

#include <algorithm>
#include <charconv>

#include "native/symbol_names.h"

namespace pybpfprof {
namespace {

// The list has no sizes. This keeps code that was loaded after it was read from taking a distant function's name.
constexpr uint64_t kLargestKernelFunction = 128 << 10;

}  // namespace

KernelSymbols::KernelSymbols(std::istream& list) {
  for (std::string line; std::getline(list, line);) {  // "ffffffff81000000 T name\t[module]"
    uint64_t address = 0;
    const char* after = std::from_chars(line.data(), line.data() + line.size(), address, 16).ptr;
    const std::string_view rest = std::string_view(line).substr(after - line.data());
    if (address == 0 || rest.size() < 4) continue;
    std::string_view name = function_of_symbol(rest.substr(3, rest.find('\t') - 3));
    if (name.starts_with("__pfx_")) continue;  // Padding in front of each function: half of the list.
    if (std::string_view("tTwW").find(rest[1]) == std::string_view::npos || name == "_etext") name = {};
    entries_.push_back({address, static_cast<uint32_t>(names_.size()), static_cast<uint32_t>(name.size())});
    names_ += name;
  }
  std::ranges::stable_sort(entries_, {}, &Entry::address);
}

std::string_view KernelSymbols::name_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(entries_, address, {}, &Entry::address);
  if (after == entries_.begin() || address - after[-1].address > kLargestKernelFunction) return {};
  return std::string_view(names_).substr(after[-1].name_offset, after[-1].name_size);
}

}  // namespace pybpfprof
