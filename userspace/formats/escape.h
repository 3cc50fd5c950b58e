#pragma once

#include <string>
#include <string_view>

namespace pybpfprof {

// With its quotes.
std::string json_string(std::string_view text);

// For the text of an element, or of an attribute in quotes, in HTML and XML.
std::string markup_text(std::string_view text);

// The same for lines that each end in a line break, which is kept.
std::string markup_lines(std::string_view lines);

}  // namespace pybpfprof
