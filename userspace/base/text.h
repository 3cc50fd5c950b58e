#pragma once

#include <string>
#include <string_view>

namespace pybpfprof {

// Code points that UTF-8 cannot hold become escapes. A lone surrogate that stands for a raw byte of a path
// (Python's "surrogateescape") becomes \xNN.
void append_utf8(std::string& text, char32_t code_point);

// The same text, with each byte that is not part of valid UTF-8 written as \xNN.
std::string valid_utf8(std::string_view bytes);

// Valid UTF-8 on one line that a terminal shows and does not obey: control characters become escapes.
std::string printable(std::string_view bytes);

}  // namespace pybpfprof
