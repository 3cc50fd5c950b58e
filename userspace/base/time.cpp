#include "base/time.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "base/error.h"

namespace pybpfprof {

Duration parse_duration(std::string_view text) {
  constexpr std::pair<std::string_view, double> kUnits[] = {{"", 1e9},   {"s", 1e9},    {"ms", 1e6},
                                                            {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
  constexpr double kTenYears = 3650 * 86400e9;  // Keeps sums of times and durations far from overflow.
  double number = 0;
  std::string_view unit = text.substr(std::from_chars(text.begin(), text.end(), number).ptr - text.begin());
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  for (const auto& [name, scale] : kUnits) {
    const double nanoseconds = number * scale;
    if (name == unit && nanoseconds >= 1 && nanoseconds <= kTenYears) return Duration(std::llround(nanoseconds));
  }
  throw Error(fmt::format("'{}' is not a duration", text),
              "Give a number above zero with a unit, such as 500ms, 30s, 1.5m, 2h or 7d.");
}

std::string format_duration(Duration duration) {
  const double seconds = to_seconds(duration);
  if (seconds == 0) return "0 s";
  const auto [value, unit] = std::abs(seconds) >= 0.9995      ? std::pair(seconds, "s")
                             : std::abs(seconds) >= 0.0009995 ? std::pair(seconds * 1e3, "ms")
                                                              : std::pair(seconds * 1e6, "us");
  const int decimals = std::abs(value) >= 99.95 ? 0 : std::abs(value) >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, unit);
}

}  // namespace pybpfprof
