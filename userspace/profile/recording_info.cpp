#include "profile/recording_info.h"

#include "base/enum_names.h"

namespace pybpfprof {

constexpr EnumNames<Mode, 4> kModeNames{{"cpu", "wall", "off-cpu", "gil"}};

std::string_view name_of(Mode mode) { return kModeNames.name(mode); }

std::optional<Mode> mode_named(std::string_view name) { return kModeNames.find(name); }

void BlockedLoop::add(const BlockedLoop& other) {
  const uint64_t both_counts = count + other.count;
  const Duration both_totals = std::min(total + other.total, Duration::max() / 4);
  if (other.longest > longest) *this = other;
  count = both_counts;
  total = both_totals;
}

uint64_t lost_samples(const RecordingInfo& info) {
  uint64_t lost = 0;
  for (const auto& [reason, count] : info.lost) lost += count;
  return lost;
}

}  // namespace pybpfprof
