#include "formats/escape.h"

#include <absl/strings/str_replace.h>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace pybpfprof {

std::string json_string(std::string_view text) { return nlohmann::json(valid_utf8(text)).dump(); }

std::string markup_text(std::string_view text) {
  // XML has no way to write U+FFFE, U+FFFF or control characters.
  return absl::StrReplaceAll(printable(text), {{"&", "&amp;"},
                                               {"<", "&lt;"},
                                               {">", "&gt;"},
                                               {"\"", "&quot;"},
                                               {"\xEF\xBF\xBE", "\\ufffe"},
                                               {"\xEF\xBF\xBF", "\\uffff"}});
}

}  // namespace pybpfprof
