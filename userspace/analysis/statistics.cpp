#include "analysis/statistics.h"

#include <algorithm>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <numeric>

namespace pybpfprof {
namespace {

using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

double student_bound(double degrees_of_freedom, double alpha) {
  constexpr double kSmallestAlpha = 1e-15;  // A function without samples has no share of the error rate.
  const boost::math::students_t_distribution<double, InDoubles> distribution(degrees_of_freedom);
  return quantile(complement(distribution, std::max(alpha, kSmallestAlpha)));
}

}  // namespace

bool Estimate::is_significant(double alpha) const {
  // Most estimates are far from any bound, and a quantile is slow to compute.
  return is_beyond(1) && is_beyond(student_bound(degrees_of_freedom, alpha));
}

Interval Estimate::interval(double alpha) const {
  const double margin = error() * student_bound(degrees_of_freedom, alpha);
  return {value, value - margin, value + margin};
}

double normal_bound(double alpha) {
  return quantile(complement(boost::math::normal_distribution<double, InDoubles>(), alpha));
}

double mean_of(std::span<const double> values) {
  return values.empty() ? 0 : std::accumulate(values.begin(), values.end(), 0.0) / values.size();
}

double variance_of(std::span<const double> values) {
  if (values.size() < 2) return 0;
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return squares / (values.size() - 1);
}

double weighted_median(std::vector<Vote> votes) {
  std::ranges::sort(votes, {}, &Vote::value);
  double remaining = 0;
  for (const Vote& vote : votes) remaining += vote.weight / 2;
  for (const Vote& vote : votes) {
    remaining -= vote.weight;
    if (remaining <= 0) return vote.value;
  }
  return 0;
}

}  // namespace pybpfprof
