#pragma once

#include <cstdint>

#include "profile/profile.h"

namespace pybpfprof {

// The most periods that a profile may hold by one measure, so that sums, times in nanoseconds and JavaScript's
// numbers all stay exact.
int64_t max_total_periods(Duration period);

// Adds `from` to `into`, which may be a new Profile. Losses and durations add up.
// Of two periods the shorter is kept, and the other's weights are scaled so that time is kept.
// If either period is unknown, counts are added as they are and the period becomes unknown.
// Throws Error if the modes differ or the total is too large.
void merge(Profile& into, const Profile& from);

}  // namespace pybpfprof
