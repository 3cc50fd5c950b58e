#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace pybpfprof {

using Duration = std::chrono::nanoseconds;
using Clock = std::chrono::steady_clock;  // CLOCK_MONOTONIC, which is also the BPF programs' clock.
using TimePoint = Clock::time_point;

inline double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// Reads "30", "30s", "1.5m", "500ms", "2h" or "7d". Throws Error unless it is above zero.
Duration parse_duration(std::string_view text);

// Three significant digits in a unit that suits the size: "840 us", "12.5 ms", "3.20 s".
std::string format_duration(Duration duration);

}  // namespace pybpfprof
