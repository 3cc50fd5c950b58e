#pragma once

#include <cmath>
#include <span>
#include <vector>

namespace pybpfprof {

struct Interval {
  double value = 0;
  double low = 0;
  double high = 0;

  bool excludes_zero() const { return low > 0 || high < 0; }
  Interval scaled(double factor) const { return {value * factor, low * factor, high * factor}; }
};

// A value whose error follows Student's t. Each `alpha` is the chance of a miss on one side.
struct Estimate {
  double value = 0;
  double variance = 0;
  double lasting_variance = 0;  // The part of `variance` that more runs would not shrink.
  double degrees_of_freedom = 1;

  double error() const { return std::sqrt(variance); }
  bool is_beyond(double errors) const { return std::abs(value) > errors * error(); }
  bool is_significant(double alpha) const;
  Interval interval(double alpha) const;
};

// The value that a standard normal variable exceeds with this chance.
double normal_bound(double alpha);

double mean_of(std::span<const double> values);

// Unbiased. Zero for fewer than two values.
double variance_of(std::span<const double> values);

struct Vote {
  double value;
  double weight;
};

// Zero if there are no votes.
double weighted_median(std::vector<Vote> votes);

}  // namespace pybpfprof
