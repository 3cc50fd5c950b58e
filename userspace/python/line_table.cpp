#include "python/line_table.h"

namespace pybpfprof {
namespace {

constexpr int64_t kCodeUnit = 2;

// Pairs of a step in bytes and a step in lines. The line changes where the byte step ends.
int64_t lines_by_steps(std::string_view table, int64_t offset, bool is_signed) {
  int64_t lines = 0;
  for (size_t i = 0; i + 1 < table.size(); i += 2) {
    offset -= static_cast<uint8_t>(table[i]);
    if (offset < 0) break;
    lines += is_signed ? static_cast<int8_t>(table[i + 1]) : static_cast<uint8_t>(table[i + 1]);
  }
  return lines;
}

// Pairs of a length in bytes and a step in lines. The line changes where the range starts.
int64_t lines_by_ranges(std::string_view table, int64_t offset) {
  constexpr int8_t kNoLine = -128;
  int64_t lines = 0;
  for (size_t i = 0; i + 1 < table.size() && offset >= 0; i += 2) {
    if (const auto step = static_cast<int8_t>(table[i + 1]); step != kNoLine) lines += step;
    offset -= static_cast<uint8_t>(table[i]);
  }
  return lines;
}

// Groups of 6 bits, lowest first, with 0x40 on all but the last. The sign is the value's lowest bit.
int64_t signed_varint(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size() && i < 6; ++i) {
    value |= uint64_t{bytes[i] & 0x3fU} << (6 * i);
    if (!(bytes[i] & 0x40)) break;
  }
  const auto magnitude = static_cast<int64_t>(value >> 1);
  return value & 1 ? -magnitude : magnitude;
}

// Only an entry's first byte has its top bit set. It holds the kind, and the length in code units less one.
int64_t lines_by_locations(std::string_view table, int64_t offset) {
  enum : uint8_t { kSameLine = 10, kTwoLinesOn = 12, kNoColumns = 13, kLong = 14 };
  int64_t lines = 0;
  for (size_t i = 0; i < table.size() && offset >= 0; ++i) {
    const auto first = static_cast<uint8_t>(table[i]);
    if (!(first & 0x80)) continue;
    const int kind = (first >> 3) & 15;
    if (kind >= kSameLine && kind <= kTwoLinesOn) lines += kind - kSameLine;
    if (kind == kNoColumns || kind == kLong) lines += signed_varint(table.substr(i + 1));
    offset -= ((first & 7) + 1) * kCodeUnit;
  }
  return lines;
}

int64_t lines_after_first(LineFormat format, std::string_view table, int position) {
  if (format == LineFormat::locations) return lines_by_locations(table, position);
  if (format == LineFormat::ranges) return lines_by_ranges(table, position * kCodeUnit);
  return lines_by_steps(table, position, format == LineFormat::signed_steps);
}

}  // namespace

int line_at(LineFormat format, std::string_view table, int first_line, int position) {
  return static_cast<int>(first_line + lines_after_first(format, table, position));
}

}  // namespace pybpfprof
