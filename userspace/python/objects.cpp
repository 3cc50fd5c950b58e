#include "python/objects.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"

namespace pybpfprof {
namespace {

std::optional<std::string> read_block(const MemoryReader& memory, uint64_t address, size_t size) {
  std::string block(size, '\0');
  return memory.read(address, block.data(), size) ? std::optional(std::move(block)) : std::nullopt;
}

// Where a string's characters are, and how many bytes each takes.
struct Characters {
  uint64_t address = 0;
  uint64_t count = 0;
  uint32_t width = 1;
  bool are_bytes = true;
};

std::optional<Characters> characters_of(const MemoryReader& memory, const Layout& layout, uint64_t address) {
  const python_layout& offsets = layout.walker;
  if (!offsets.text_state) {
    const auto size = memory.read_value<uint64_t>(address + offsets.object_size);
    return size ? std::optional(Characters{address + offsets.bytes_data, *size}) : std::nullopt;
  }
  const auto length = memory.read_value<uint64_t>(address + offsets.text_length);
  const auto state = memory.read_value<uint32_t>(address + offsets.text_state);
  if (!length || !state) return std::nullopt;
  const uint32_t width = (*state >> offsets.text_kind_shift) & 7;
  const bool is_ascii = (*state >> offsets.text_ascii_shift) & 1;
  const auto data = (*state >> layout.text_compact_shift) & 1
                        ? address + (is_ascii ? offsets.text_ascii_data : offsets.text_compact_data)
                        : memory.read_value<uint64_t>(address + layout.text_data_pointer);
  if (!data || (width != 1 && width != 2 && width != 4)) return std::nullopt;
  return Characters{*data, *length, width, is_ascii};
}

std::string code_points_to_utf8(std::string_view block, uint32_t width) {
  std::string text;
  for (size_t i = 0; i < block.size(); i += width) {
    char32_t code_point = 0;
    std::memcpy(&code_point, block.data() + i, width);
    append_utf8(text, code_point);
  }
  return text;
}

}  // namespace

std::optional<std::string> read_text(const MemoryReader& memory, const Layout& layout, uint64_t address, size_t limit) {
  const auto characters = characters_of(memory, layout, address);
  if (!characters) return std::nullopt;
  const size_t count = std::min<uint64_t>(characters->count, limit);
  const auto block = read_block(memory, characters->address, count * characters->width);
  if (!block) return std::nullopt;
  std::string text = characters->are_bytes ? valid_utf8(*block) : code_points_to_utf8(*block, characters->width);
  return count < characters->count ? text + "..." : text;
}

std::optional<std::string> read_bytes(const MemoryReader& memory, const Layout& layout, uint64_t address,
                                      size_t limit) {
  const auto size = memory.read_value<uint64_t>(address + layout.walker.object_size);
  if (!size || *size > limit) return std::nullopt;
  return read_block(memory, address + layout.walker.bytes_data, *size);
}

}  // namespace pybpfprof
