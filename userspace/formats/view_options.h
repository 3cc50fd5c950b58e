#pragma once

#include <optional>
#include <vector>

#include "analysis/call_paths.h"

namespace pybpfprof {

// What the HTML report compares its profile with. Functions are matched by name and file.
struct Baseline {
  const Profile* profile = nullptr;
  double scale = 1;     // Multiplies the weights of both, which have one period.
  std::string verdict;  // Plain text that stands above the graph.
};

// How a profile is shown. What is left empty follows the format and the profile.
struct ViewOptions {
  std::optional<std::vector<Group>> by;
  std::optional<Granularity> granularity;  // Lines in folded stacks, functions elsewhere.
  std::optional<Measure> measure;          // Threads' time and, kept apart from it, that of waiting tasks.
  bool inverted = false;
  std::optional<Baseline> baseline;

  // For tables and trees.
  size_t rows = 30;          // 0: all.
  double min_percent = 0.5;  // Of a tree's nodes.
  bool by_total = false;     // Else by self time.

  PathOptions path_options(const Profile& profile, Measure shown, Granularity usual = Granularity::function) const {
    return {shown, by ? *by : default_groups(profile), granularity.value_or(usual), true, inverted};
  }

  // Those that a view of `profile` shows, one after the other. Never empty.
  std::vector<Measure> measures(const Profile& profile) const {
    if (measure) return {*measure};
    if (total_of(profile, Measure::tasks) == 0) return {Measure::threads};
    if (total_of(profile, Measure::threads) == 0) return {Measure::tasks};
    return {Measure::threads, Measure::tasks};
  }
};

}  // namespace pybpfprof
