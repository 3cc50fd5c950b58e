#include "analysis/measure.h"

#include "base/enum_names.h"

namespace pybpfprof {

constexpr EnumNames<Measure, 3> kMeasureNames{{"threads", "tasks", "gil-blame"}};

std::string_view name_of(Measure measure) { return kMeasureNames.name(measure); }

std::optional<Measure> measure_named(std::string_view name) { return kMeasureNames.find(name); }

int64_t total_of(const Profile& profile, Measure measure) {
  if (measure == Measure::gil_blame) return profile.total_gil_blame();
  return measure == Measure::tasks ? profile.task_periods() : profile.total_periods() - profile.task_periods();
}

std::string_view describe(Mode mode) {
  return EnumNames<Mode, 4>{{"CPU time", "wall time", "off-CPU time", "time holding the GIL"}}.name(mode);
}

std::string_view describe(Measure measure, const RecordingInfo& info) {
  if (measure == Measure::tasks) return "time of waiting tasks";
  if (measure == Measure::gil_blame) return "GIL waits caused";
  return info.period == Duration{} ? "samples" : describe(info.mode);
}

std::string format_weight(int64_t periods, const RecordingInfo& info) {
  return info.period == Duration{} ? std::to_string(periods) : format_duration(periods * info.period);
}

}  // namespace pybpfprof
