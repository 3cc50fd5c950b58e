#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/budget.h"
#include "analysis/matching.h"
#include "analysis/statistics.h"

namespace pybpfprof {

constexpr double kFalseAlarmRate = 0.01;

struct ComparisonOptions {
  double fail_above = 0.05;  // A fraction of the base's total.
  std::vector<Budget> budgets;
  bool interleaved = false;  // Run i of the base and run i of the head took turns on one machine, in random order.
  double false_alarm_rate = kFalseAlarmRate;  // Also each interval's chance of a miss on one side.
};

enum class DiffVerdict : uint8_t { regression, improvement, no_change, inconclusive };

// Mean time in one run. The head's is scaled to the base's machine where Comparison::machine_removed says so.
struct TimeChange {
  double base = 0;
  double head = 0;
  Interval change;
};

struct FunctionChange {
  enum class Presence : uint8_t { both, appeared, vanished };

  MatchedFunction function;
  Presence presence = Presence::both;
  TimeChange self;
  TimeChange total;
};

constexpr size_t kMostFindingsWithPaths = 50;  // The later ones' paths are empty.

struct Finding {
  uint32_t function = 0;
  bool with_callees = false;   // The change is spread over all that it calls, and not in its own code.
  std::vector<uint32_t> path;  // The call path on which it changed most: functions, root first, itself last.
};

struct BudgetResult {
  enum class Status : uint8_t { kept, exceeded, undecided, unmatched };

  Budget budget;
  Status status = Status::unmatched;
  TimeChange time;  // For a ceiling, as measured, and the interval is that of the head's time.
};

// Mean self time on one call path. The indexes are those of MatchedPath.
struct PathChange {
  MatchedPath path;
  double base = 0;
  double head = 0;
};

struct Comparison {
  ComparisonOptions options;
  Mode mode = Mode::cpu;
  bool in_seconds = true;  // Otherwise times are sample counts.
  size_t base_runs = 0;
  size_t head_runs = 0;

  DiffVerdict verdict = DiffVerdict::inconclusive;
  bool above_limit = false;
  bool settled = false;               // More runs are unlikely to change whether it fails.
  std::optional<size_t> runs_needed;  // On each side, to settle it. Empty if it is settled, or no number would do.

  Interval change;                  // What the verdict rests on, as a fraction of the base's total.
  TimeChange measured;              // The totals, machine and all.
  std::optional<Interval> machine;  // How much slower the unchanged majority ran in the head, as a fraction.
  bool machine_removed = false;

  std::vector<FunctionChange> functions;  // Index 0 is no function.
  std::vector<Finding> findings;          // The one that explains the most comes first.
  std::vector<PathChange> paths;
  std::vector<BudgetResult> budgets;
  std::vector<std::string> notes;  // What these recordings cannot tell.

  bool fails() const;
  const TimeChange& time_of(const Finding& finding) const {
    return finding.with_callees ? functions[finding.function].total : functions[finding.function].self;
  }
};

// Throws Error if the recordings cannot be compared. Neither side may be empty.
Comparison compare_runs(std::span<const Profile> base, std::span<const Profile> head, const ComparisonOptions& options);

}  // namespace pybpfprof
