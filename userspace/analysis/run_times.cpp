#include "analysis/run_times.h"

#include "analysis/recursion.h"
#include "analysis/statistics.h"

namespace pybpfprof {
namespace {

PathSet find_outermost_paths(const MatchedRuns& matched) {
  const auto caller_of = [&](uint32_t path) { return matched.paths[path].caller; };
  const auto function_of = [&](uint32_t path) { return matched.paths[path].function; };
  return outermost_calls(matched.paths.size(), matched.functions.size(), caller_of, function_of);
}

}  // namespace

RunTimes::RunTimes(MatchedRuns matched)
    : matched_(std::move(matched)),
      outermost_(find_outermost_paths(matched_)),
      totals_(matched_.runs.size()),
      periods_(matched_.runs.size()) {
  for (size_t run = 0; run < matched_.runs.size(); ++run) {
    totals_[run] = matched_.runs[run].total;
    periods_[run] = matched_.runs[run].period;
  }
  all_ = within(PathSet(matched_.paths.size(), true));
}

FunctionTimes RunTimes::within(const PathSet& paths) const {
  const std::vector<Series> zeros(function_count(), Series(matched_.runs.size()));
  FunctionTimes times{zeros, zeros, Series(matched_.runs.size())};
  std::vector<double> below;
  for (size_t run = 0; run < matched_.runs.size(); ++run) {
    below.assign(matched_.paths.size(), 0);
    for (const MatchedRun::PathTime& entry : matched_.runs[run].times) {
      if (!paths[entry.path]) continue;
      below[entry.path] += entry.time;
      times.self[matched_.paths[entry.path].function][run] += entry.time;
    }
    for (size_t path = below.size() - 1; path > 0; --path) {
      if (below[path] == 0) continue;
      below[matched_.paths[path].caller] += below[path];
      if (outermost_[path]) times.total[matched_.paths[path].function][run] += below[path];
    }
    times.sum[run] = below[0];
  }
  return times;
}

Series RunTimes::sum_within(const PathSet& paths) const {
  Series sum(matched_.runs.size());
  for (size_t run = 0; run < matched_.runs.size(); ++run) {
    for (const MatchedRun::PathTime& entry : matched_.runs[run].times) sum[run] += paths[entry.path] ? entry.time : 0;
  }
  return sum;
}

PathSet RunTimes::ending_in(const std::vector<bool>& functions) const {
  PathSet paths(matched_.paths.size());
  for (size_t path = 1; path < paths.size(); ++path) paths[path] = functions[matched_.paths[path].function];
  return paths;
}

PathSet RunTimes::through(const std::vector<bool>& functions) const {
  PathSet paths = ending_in(functions);
  for (size_t path = 1; path < paths.size(); ++path) paths[path] = paths[path] || paths[matched_.paths[path].caller];
  return paths;
}

PathSet RunTimes::through(uint32_t function) const {
  std::vector<bool> functions(function_count());
  functions[function] = true;
  return through(functions);
}

double RunTimes::base_mean(const Series& series) const { return mean_of(base_of(series)); }
double RunTimes::head_mean(const Series& series) const { return mean_of(head_of(series)); }

}  // namespace pybpfprof
