#pragma once

#include <span>
#include <valarray>
#include <vector>

#include "analysis/matching.h"

namespace pybpfprof {

// A value for each run: the base's, then the head's.
using Series = std::valarray<double>;

// A flag for each of MatchedRuns::paths.
using PathSet = std::vector<bool>;

inline PathSet without(PathSet paths, const PathSet& others) {
  for (size_t path = 0; path < paths.size(); ++path) paths[path] = paths[path] && !others[path];
  return paths;
}

struct FunctionTimes {
  std::vector<Series> self;   // By function.
  std::vector<Series> total;  // With its callees. Recursion counts once.
  Series sum;
};

// Sums matched runs by function, over any part of the call tree.
class RunTimes {
 public:
  explicit RunTimes(MatchedRuns matched);

  const MatchedRuns& matched() const { return matched_; }
  const FunctionTimes& all() const { return all_; }
  const Series& totals() const { return totals_; }
  const Series& periods() const { return periods_; }
  size_t function_count() const { return matched_.functions.size(); }

  FunctionTimes within(const PathSet& paths) const;
  Series sum_within(const PathSet& paths) const;

  // The paths that end in one of the flagged functions, and those that pass through one.
  PathSet ending_in(const std::vector<bool>& functions) const;
  PathSet through(const std::vector<bool>& functions) const;
  PathSet through(uint32_t function) const;

  std::span<const double> base_of(const Series& series) const { return {&series[0], matched_.base_count}; }
  std::span<const double> head_of(const Series& series) const {
    return {&series[matched_.base_count], matched_.head_count()};
  }
  double base_mean(const Series& series) const;
  double head_mean(const Series& series) const;

  // How many samples this much time stands for, in all runs together.
  double samples_in(const Series& time) const { return (time / periods_).sum(); }

 private:
  MatchedRuns matched_;
  PathSet outermost_;  // The path's function is not among its callers.
  Series totals_;
  Series periods_;
  FunctionTimes all_;
};

}  // namespace pybpfprof
