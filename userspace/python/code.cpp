#include "python/code.h"

#include <array>
#include <cstring>

#include "python/objects.h"

namespace pybpfprof {
namespace {

constexpr int kInstructionSize = 2;
constexpr size_t kLongestLineTable = 4 << 20;

}  // namespace

int Code::line_at(int position) const {
  return line_table ? pybpfprof::line_at(line_format, *line_table, first_line, position) : 0;
}

// A frame that has not run yet is one instruction before the first.
bool Code::holds(int position) const { return position >= -kInstructionSize && (size == 0 || position < size); }

std::optional<Code> read_code(const MemoryReader& memory, const Layout& layout, uint64_t address) {
  const python_layout& offsets = layout.walker;
  std::array<char, CODE_COPY + sizeof(uint64_t)> copy{};
  if (!memory.read(address, copy.data(), offsets.code_size)) return std::nullopt;
  const auto word = [&](uint32_t offset) {
    uint64_t value = 0;
    std::memcpy(&value, copy.data() + offset % CODE_COPY, sizeof value);
    return value;
  };

  auto name = read_text(memory, layout, word(offsets.code_name));
  auto file = read_text(memory, layout, word(offsets.code_file));
  if (!name || !file) return std::nullopt;
  Code code{std::move(*name), std::move(*file), read_bytes(memory, layout, word(offsets.code_lines), kLongestLineTable),
            layout.line_format, static_cast<int>(word(offsets.code_first_line))};
  if (layout.first_traceable) {
    code.first_traceable = static_cast<int>(word(layout.first_traceable) * kInstructionSize);
    code.size = static_cast<int>(word(offsets.object_size) * kInstructionSize);
  }
  code.is_coroutine = word(layout.offsets["PyCodeObject.co_flags"]) & layout.offsets["CO_COROUTINE"];
  return code;
}

}  // namespace pybpfprof
