#pragma once

#include "analysis/comparison.h"
#include "analysis/culprits.h"

namespace pybpfprof {

// How the false-alarm rate is shared among the kinds of evidence.
struct AlphaShares {
  explicit AlphaShares(const ComparisonOptions& options);

  double self_times;
  double total_times;
  double overall;
  double each_budget;
};

struct Judgement {
  Yardstick yardstick;  // The one that the verdict rests on.
  std::vector<Culprit> culprits;
  std::optional<Estimate> machine;
  Interval change;  // In time.
  DiffVerdict verdict = DiffVerdict::inconclusive;
  bool above_limit = false;
  bool settled = false;
  std::optional<size_t> runs_needed;
};

Judgement judge(const RunTimes& times, Mode mode, const ComparisonOptions& options);

}  // namespace pybpfprof
