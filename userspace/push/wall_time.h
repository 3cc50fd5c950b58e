#pragma once

#include <chrono>
#include <ctime>
#include <string>

namespace pybpfprof {

using WallTime = std::chrono::sys_time<std::chrono::milliseconds>;

inline time_t whole_seconds(WallTime time) {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}
inline WallTime wall_time(time_t seconds) { return WallTime(std::chrono::seconds(seconds)); }

// `format` is strftime's, and `break_down` is gmtime_r or localtime_r.
std::string format_time(WallTime time, const char* format, decltype(gmtime_r)* break_down);

// Reads "10m", which is that long before `now`, "14:30" (the latest such time), "2027-01-04", or "2027-01-04 14:30:15".
// Times are local unless they end in Z or an offset such as +01:00. Throws Error.
WallTime parse_moment(const std::string& text, WallTime now);

}  // namespace pybpfprof
