#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "profile/profile.h"

namespace pybpfprof {

// The three things that a profile can weigh. They overlap in time, so no total adds one to another.
enum class Measure : uint8_t { threads, tasks, gil_blame };

// The words of --weight.
std::string_view name_of(Measure measure);
std::optional<Measure> measure_named(std::string_view name);

// In periods.
inline int64_t weight_of(const Sample& sample, Measure measure) {
  if (measure == Measure::gil_blame) return sample.weight.gil_blame;
  return (sample.key.state == State::task) == (measure == Measure::tasks) ? sample.weight.periods : 0;
}

int64_t total_of(const Profile& profile, Measure measure);

// "CPU time", "wall time", "time of waiting tasks" and so on.
std::string_view describe(Mode mode);
std::string_view describe(Measure measure, const RecordingInfo& info);

// "1.25 s", or the plain count where the period is unknown.
std::string format_weight(int64_t periods, const RecordingInfo& info);

inline double percent(int64_t part, int64_t whole) { return whole == 0 ? 0 : 100.0 * part / whole; }

}  // namespace pybpfprof
