#include "analysis/measure.h"

#include "base/enum_names.h"

namespace pybpfprof {

constexpr EnumNames<Measure, 3> kMeasureNames{{"threads", "tasks", "gil-blame"}};

std::string_view name_of(Measure measure) { return kMeasureNames.name(measure); }

std::optional<Measure> measure_named(std::string_view name) { return kMeasureNames.find(name); }

int64_t total_of(const Profile& profile, Measure measure) {
  int64_t total = 0;
  for (const Sample& sample : profile.samples()) total += weight_of(sample, measure);
  return total;
}

std::string_view describe(Measure measure, const RecordingInfo& info) {
  constexpr EnumNames<Mode, 4> kThreadTime{{"CPU time", "wall time", "off-CPU time", "time holding the GIL"}};
  if (measure == Measure::tasks) return "time of waiting tasks";
  if (measure == Measure::gil_blame) return "GIL waits caused";
  return info.period == Duration{} ? "samples" : kThreadTime.name(info.mode);
}

std::string format_weight(int64_t periods, const RecordingInfo& info) {
  return info.period == Duration{} ? std::to_string(periods) : format_duration(periods * info.period);
}

}  // namespace pybpfprof
