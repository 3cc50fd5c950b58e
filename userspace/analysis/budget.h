#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "analysis/matching.h"

namespace pybpfprof {

// Reads "5%" or "2.5 %" as a fraction. Throws Error; a bare "0.05" could mean either, so only "0" needs no sign.
double parse_percentage(std::string_view text);

// A limit on the time spent in some functions and in all that they call.
struct Budget {
  std::string pattern;
  std::optional<double> growth;   // A fraction of their time in the base.
  std::optional<double> ceiling;  // Seconds in one run of the head.

  // Reads "PATTERN=10%" or "PATTERN=250ms". Throws Error.
  static Budget parse(std::string_view text);

  // The pattern is a function (`parse`, `Lexer.*`), a module or package (`app.db`), a file (`app/db.py`),
  // or a module or file and a function in it (`app.db:query`, `app.db.query`).
  bool covers(const MatchedFunction& function) const;
};

}  // namespace pybpfprof
