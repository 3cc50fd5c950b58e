#pragma once

#include <string>
#include <string_view>

namespace pybpfprof {

// With its quotes, and as ASCII, so that a terminal finds no control character in it.
std::string json_string(std::string_view text);

// printable(), with "..." for what is beyond `longest` bytes.
std::string abridged(std::string_view text, size_t longest);

// For the text of an element, or of an attribute in quotes, in HTML and XML.
std::string markup_text(std::string_view text);

// The same for lines that each end in a line break, which is kept.
std::string markup_lines(std::string_view lines);

}  // namespace pybpfprof
