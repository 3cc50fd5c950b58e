#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "analysis/frame_text.h"
#include "analysis/measure.h"
#include "profile/profile.h"

namespace pybpfprof {

// In periods. A recursive function counts once for each sample.
struct FunctionRow {
  Frame frame;  // Its ids are the profile's.
  int64_t self = 0;
  int64_t total = 0;
};

struct FunctionTable {
  std::vector<FunctionRow> rows;  // By self time, then total time, then name.
  int64_t total = 0;
};

FunctionTable function_table(const Profile& profile, Measure measure = Measure::threads,
                             Granularity granularity = Granularity::function);

// By any other weight, such as the time in one state.
FunctionTable function_table(const Profile& profile, const std::function<int64_t(const Sample&)>& weight,
                             Granularity granularity = Granularity::function);

// By total time, then as before.
void sort_by_total(FunctionTable& table);

}  // namespace pybpfprof
