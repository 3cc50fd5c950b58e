#include "python/accessor.h"

#include <array>
#include <string_view>

namespace pybpfprof {

// Compilers have one way to write this load. Only landing pads and a frame's set-up can come before it.
#ifdef __aarch64__

std::optional<uint64_t> variable_returned_by(const MemoryReader& file, uint64_t function) {
  const auto code = file.read_value<std::array<uint32_t, 6>>(function);
  for (size_t i = 0; code && i + 1 < code->size(); ++i) {
    const uint32_t adrp = (*code)[i];
    const uint32_t ldr = (*code)[i + 1];
    if ((adrp & 0x9f000000) != 0x90000000 || (ldr & 0xffc00000) != 0xf9400000) continue;
    const int64_t pages = static_cast<int32_t>((adrp >> 5 << 2 | (adrp >> 29 & 3)) << 11) >> 11;
    return ((function + 4 * i) & ~uint64_t{0xfff}) + pages * 4096 + (ldr >> 10 & 0xfff) * 8;
  }
  return std::nullopt;
}

#else

std::optional<uint64_t> variable_returned_by(const MemoryReader& file, uint64_t function) {
  constexpr std::string_view kLoadRelativeIntoRax = "\x48\x8b\x05";
  const auto code = file.read_value<std::array<char, 12>>(function);
  const size_t start =
      code ? std::string_view(code->data(), code->size()).find(kLoadRelativeIntoRax) : std::string_view::npos;
  if (start == std::string_view::npos) return std::nullopt;
  const uint64_t operand = function + start + kLoadRelativeIntoRax.size();
  const auto distance = file.read_value<int32_t>(operand);
  return distance ? std::optional(operand + sizeof(int32_t) + *distance) : std::nullopt;
}

#endif

}  // namespace pybpfprof
