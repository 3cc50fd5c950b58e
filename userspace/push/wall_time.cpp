#include "push/wall_time.h"

#include <fmt/core.h>

#include <charconv>
#include <optional>

#include "base/error.h"
#include "base/time.h"

namespace pybpfprof {
namespace {

// `fields` gives what the format leaves out.
std::optional<WallTime> read_moment(const std::string& text, const char* format, std::tm fields) {
  const char* rest = strptime(text.c_str(), format, &fields);
  if (!rest) return std::nullopt;
  using namespace std::chrono;
  const year_month_day date = year(fields.tm_year + 1900) / (fields.tm_mon + 1) / fields.tm_mday;
  if (!date.ok() || date.year() < year(1970)) return std::nullopt;  // 04-01-27 is ambiguous.
  double fraction = 0;
  if (*rest == '.' && std::string_view(format).ends_with("%T")) {
    rest = std::from_chars(rest, text.c_str() + text.size(), fraction, std::chars_format::fixed).ptr;
  }
  const auto extra = round<milliseconds>(duration<double>(fraction));
  fields.tm_isdst = -1;
  if (!*rest) return wall_time(std::mktime(&fields)) + extra;
  std::tm zone{};
  rest = strptime(rest, " %z", &zone);
  if (!rest || *rest) return std::nullopt;
  return wall_time(timegm(&fields) - zone.tm_gmtoff) + extra;
}

}  // namespace

std::string format_time(WallTime time, const char* format, decltype(gmtime_r)* break_down) {
  const time_t seconds = whole_seconds(time);
  std::tm fields{};
  char text[64];
  return {text, break_down(&seconds, &fields) ? std::strftime(text, sizeof text, format, &fields) : 0};
}

WallTime parse_moment(const std::string& text, WallTime now) {
  if (text.find_first_of("0123456789.") == 0 && text.find_first_of(":-/") == std::string::npos) {
    return now - std::chrono::floor<std::chrono::milliseconds>(parse_duration(text));
  }
  for (const char* format : {"%F %T", "%FT%T", "%F %R", "%FT%R", "%F"}) {
    if (const auto moment = read_moment(text, format, {})) return *moment;
  }
  // Tomorrow too, since a time in another zone can have a later date than ours.
  for (const int days_ago : {-1, 0, 1, 2}) {
    const time_t then = whole_seconds(now - std::chrono::days(days_ago));
    std::tm day{};
    localtime_r(&then, &day);
    day.tm_sec = 0;
    for (const char* format : {"%T", "%R"}) {
      if (const auto moment = read_moment(text, format, day); moment && *moment <= now) return *moment;
    }
  }
  throw Error(fmt::format("'{}' is not a time", text), "Write it like 10m (ago), 14:30 or 2027-01-04T14:30:00Z.");
}

}  // namespace pybpfprof
