#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <optional>

namespace pybpfprof {
namespace {

bool is_scalar_value(char32_t point) { return point < 0xD800 || (point > 0xDFFF && point <= 0x10FFFF); }

// C0 and C1 controls, line separators, and the marks that reorder the text around them.
bool is_control(char32_t point) {
  return point < 0x20 || (point >= 0x7F && point < 0xA0) || (point >= 0x2028 && point <= 0x202E) ||
         (point >= 0x2066 && point <= 0x2069);
}

void append_escape(std::string& text, char32_t point) {
  const auto number = static_cast<uint32_t>(point);
  text += number < 0x100 ? fmt::format("\\x{:02x}", number) : fmt::format("\\u{:04x}", number);
}

// Removes one valid character from the front of `bytes`, if there is one.
std::optional<char32_t> take_character(std::string_view& bytes) {
  constexpr char32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(bytes.front());
  const size_t ones = std::countl_one(lead);
  if (ones == 1 || ones > 4 || ones > bytes.size()) return std::nullopt;
  char32_t point = lead & (0x7F >> ones);
  for (size_t i = 1; i < ones; ++i) {
    if ((bytes[i] & 0xC0) != 0x80) return std::nullopt;
    point = point << 6 | (bytes[i] & 0x3F);
  }
  if (point < kSmallest[ones] || !is_scalar_value(point)) return std::nullopt;
  bytes.remove_prefix(std::max<size_t>(ones, 1));
  return point;
}

std::string escaped(std::string_view bytes, bool escape_controls) {
  if (std::ranges::all_of(bytes, [](char c) { return c >= ' ' && c <= '~'; })) return std::string(bytes);
  std::string text;
  while (!bytes.empty()) {
    const auto point = take_character(bytes);
    if (!point) {
      append_escape(text, static_cast<unsigned char>(bytes.front()));
      bytes.remove_prefix(1);
    } else if (escape_controls && is_control(*point)) {
      append_escape(text, *point);
    } else {
      append_utf8(text, *point);
    }
  }
  return text;
}

}  // namespace

void append_utf8(std::string& text, char32_t code_point) {
  if (!is_scalar_value(code_point)) {
    append_escape(text, code_point >= 0xDC80 && code_point <= 0xDCFF ? code_point & 0xFF : code_point);
    return;
  }
  constexpr unsigned char kLead[] = {0, 0xC0, 0xE0, 0xF0};
  const int trailing = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
  text += static_cast<char>(kLead[trailing] | code_point >> 6 * trailing);
  for (int i = trailing - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code_point >> 6 * i & 0x3F));
}

std::string valid_utf8(std::string_view bytes) { return escaped(bytes, false); }

std::string printable(std::string_view bytes) { return escaped(bytes, true); }

}  // namespace pybpfprof
