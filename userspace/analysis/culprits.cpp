#include "analysis/culprits.h"

#include <algorithm>
#include <numeric>

namespace pybpfprof {
namespace {

constexpr double kExplainedShare = 0.7;  // Of a caller's change, that makes a deeper function the culprit.
constexpr double kNegligibleShare = 0.1;
constexpr double kErrorsOfChangedRest = 3;
constexpr size_t kMostSubtreesExamined = 400;  // Each costs a pass over all samples.

std::vector<double> shared_by_time(const std::vector<Series>& times, double alpha) {
  std::vector<double> shares;
  shares.reserve(times.size());
  for (const Series& time : times) shares.push_back(time.sum());
  const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share *= sum > 0 ? alpha / sum : 0;
  return shares;
}

// Callees before their callers: by total time, and by depth where a caller does nothing else.
std::vector<uint32_t> deepest_first(const RunTimes& times) {
  const std::vector<MatchedPath>& paths = times.matched().paths;
  std::vector<int> path_depths(paths.size());
  std::vector<std::pair<double, int>> keys(times.function_count());
  for (size_t path = 1; path < paths.size(); ++path) {
    path_depths[path] = path_depths[paths[path].caller] + 1;
    const uint32_t function = paths[path].function;
    if (keys[function].second == 0) keys[function] = {times.all().total[function].sum(), -path_depths[path]};
  }
  std::vector<uint32_t> functions(keys.size());
  std::iota(functions.begin(), functions.end(), 0);
  std::ranges::stable_sort(functions, {}, [&](uint32_t function) { return keys[function]; });
  return functions;
}

class CulpritSearch {
 public:
  CulpritSearch(Yardstick& yardstick, const FunctionAlphas& alphas)
      : yardstick_(yardstick), times_(yardstick.times()), alphas_(alphas) {}

  std::vector<Culprit> run() {
    find_by_self_time();
    find_by_total_time();
    for (Culprit& culprit : culprits_) {
      const uint32_t function = culprit.function;
      culprit.change =
          (culprit.with_callees ? yardstick_.total_change(function) : yardstick_.self_change(function)).value;
    }
    return culprits_;
  }

 private:
  void find_by_self_time() {
    std::vector<bool> changed(times_.function_count());
    for (uint32_t function = 1; function < changed.size(); ++function) {
      changed[function] = yardstick_.self_change(function).is_significant(alphas_.self(function));
      if (changed[function]) culprits_.push_back({function});
    }
    claimed_ = times_.ending_in(changed);
    yardstick_.exclude(claimed_);
  }

  void find_by_total_time() {
    size_t examined = 0;
    for (const uint32_t function : deepest_first(times_)) {
      if (yardstick_.holds_most_of_reference(function)) continue;
      const Estimate estimate = yardstick_.total_change(function);
      if (!estimate.is_significant(alphas_.total(function))) continue;
      if (++examined > kMostSubtreesExamined) break;
      const PathSet subtree = times_.through(function);
      if (is_explained_below(subtree, estimate.value) || !changed_throughout(subtree, estimate.value)) continue;
      std::erase_if(culprits_, [&](const Culprit& culprit) { return culprit.function == function; });
      culprits_.push_back({function, true});
      for (size_t path = 0; path < subtree.size(); ++path) claimed_[path] = claimed_[path] || subtree[path];
      yardstick_.exclude(subtree);
    }
  }

  bool is_explained_below(const PathSet& subtree, double change) const {
    const FunctionTimes inside = times_.within(subtree);
    return std::ranges::any_of(culprits_, [&](const Culprit& culprit) {
      const Series& time = (culprit.with_callees ? inside.total : inside.self)[culprit.function];
      return change_of(time) / change >= kExplainedShare;
    });
  }

  // Whether the rest of the subtree changed along with its culprits. If not, the function merely calls several of them.
  bool changed_throughout(const PathSet& subtree, double change) const {
    const PathSet rest = without(subtree, claimed_);
    const double share = times_.sum_within(rest).sum() / times_.sum_within(subtree).sum();
    if (share < kNegligibleShare) return true;
    const Estimate of_rest = yardstick_.change_within(rest);
    return of_rest.value / change >= share / 2 && of_rest.is_beyond(kErrorsOfChangedRest);
  }

  double change_of(const Series& time) const {
    const Series adjusted = time / yardstick_.slowness();
    return times_.head_mean(adjusted) - times_.base_mean(adjusted);
  }

  Yardstick& yardstick_;
  const RunTimes& times_;
  const FunctionAlphas& alphas_;
  std::vector<Culprit> culprits_;
  PathSet claimed_;
};

}  // namespace

FunctionAlphas::FunctionAlphas(const RunTimes& times, double for_self_times, double for_total_times)
    : self_(shared_by_time(times.all().self, for_self_times)),
      total_(shared_by_time(times.all().total, for_total_times)) {}

std::vector<Culprit> find_culprits(Yardstick& yardstick, const FunctionAlphas& alphas) {
  return CulpritSearch(yardstick, alphas).run();
}

}  // namespace pybpfprof
