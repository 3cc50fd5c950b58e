#include "formats/escape.h"

#include <absl/strings/str_replace.h>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace pybpfprof {

std::string json_string(std::string_view text) { return nlohmann::json(valid_utf8(text)).dump(-1, ' ', true); }

std::string abridged(std::string_view text, size_t longest) {
  if (text.size() <= longest) return printable(text);
  while (longest > 0 && (text[longest] & 0xC0) == 0x80) --longest;  // Not inside a character.
  return printable(text.substr(0, longest)) + "...";
}

std::string markup_text(std::string_view text) {
  // XML has no way to write U+FFFE, U+FFFF or control characters.
  return absl::StrReplaceAll(printable(text), {{"&", "&amp;"},
                                               {"<", "&lt;"},
                                               {">", "&gt;"},
                                               {"\"", "&quot;"},
                                               {"\xEF\xBF\xBE", "\\ufffe"},
                                               {"\xEF\xBF\xBF", "\\uffff"}});
}

std::string markup_lines(std::string_view lines) {
  std::string markup;
  for (size_t start = 0, end = 0; (end = lines.find('\n', start)) != std::string::npos; start = end + 1) {
    markup += markup_text(lines.substr(start, end - start)) + '\n';
  }
  return markup;
}

}  // namespace pybpfprof
