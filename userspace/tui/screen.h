#pragma once

#include <cstdint>
#include <string>

// What passes between the terminal and a view, which knows nothing of ncurses.
namespace pybpfprof {

struct ScreenLine {
  enum class Style : uint8_t { plain, strong, heading, cursor };

  std::string text;    // Printable, as is `detail`.
  std::string detail;  // Follows the text, fainter.
  Style style = Style::plain;
};

// A byte that was typed, or one of these.
enum Key : int {
  kKeyUp = 256,
  kKeyDown,
  kKeyLeft,
  kKeyRight,
  kKeyPageUp,
  kKeyPageDown,
  kKeyHome,
  kKeyEnd,
  kKeyEnter,
  kKeyEscape,
  kKeyBackspace
};

}  // namespace pybpfprof
