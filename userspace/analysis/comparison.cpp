#include "analysis/comparison.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/comparability.h"
#include "analysis/verdict.h"
#include "base/error.h"

namespace pybpfprof {
namespace {

TimeChange time_change(const RunTimes& times, const Series& time, const Interval& change) {
  const double base = times.base_mean(time);
  return {base, std::max(base + change.value, 0.0), change};
}

// A function that is seldom sampled is missing from one side by chance.
FunctionChange::Presence presence_of(const RunTimes& times, const Series& time) {
  constexpr double kFewestSamples = 12;
  const double base_share = static_cast<double>(times.matched().base_count) / time.size();
  const auto expected_in = [&](double share) { return times.samples_in(time) * share / (1 - share); };
  using enum FunctionChange::Presence;
  // One long wait gives many samples too.
  const auto seen = std::count_if(std::begin(time), std::end(time), [](double value) { return value > 0; });
  if (2 * static_cast<size_t>(seen) <= (times.base_mean(time) > 0 ? times.base_of(time) : times.head_of(time)).size())
    return both;
  if (times.base_mean(time) == 0 && expected_in(base_share) >= kFewestSamples) return appeared;
  if (times.head_mean(time) == 0 && expected_in(1 - base_share) >= kFewestSamples) return vanished;
  return both;
}

std::vector<FunctionChange> function_changes(const Yardstick& yardstick, const AlphaShares& shares) {
  const RunTimes& times = yardstick.times();
  const FunctionAlphas alphas(times, shares.self_times, shares.total_times);
  std::vector<FunctionChange> changes(1);
  for (uint32_t index = 1; index < times.function_count(); ++index) {
    const Series& total = times.all().total[index];
    changes.push_back(
        {times.matched().functions[index], presence_of(times, total),
         time_change(times, times.all().self[index], yardstick.self_change(index).interval(alphas.self(index))),
         time_change(times, total, yardstick.total_change(index).interval(alphas.total(index)))});
  }
  return changes;
}

std::vector<PathChange> path_changes(const Yardstick& yardstick) {
  const MatchedRuns& matched = yardstick.times().matched();
  std::vector<PathChange> changes;
  changes.reserve(matched.paths.size());
  for (const MatchedPath& path : matched.paths) changes.push_back({path});
  for (size_t run = 0; run < matched.runs.size(); ++run) {
    const bool is_base = run < matched.base_count;
    const double scale = 1 / (yardstick.slowness()[run] * (is_base ? matched.base_count : matched.head_count()));
    for (const MatchedRun::PathTime& entry : matched.runs[run].times) {
      (is_base ? changes[entry.path].base : changes[entry.path].head) += entry.time * scale;
    }
  }
  return changes;
}

std::vector<Finding> findings_of(const std::vector<Culprit>& culprits, const std::vector<PathChange>& paths) {
  std::vector<double> below(paths.size());
  absl::flat_hash_map<uint32_t, std::vector<uint32_t>> paths_by_function;
  for (uint32_t path = paths.size() - 1; path > 0; --path) {
    below[path] += paths[path].head - paths[path].base;
    below[paths[path].path.caller] += below[path];
    paths_by_function[paths[path].path.function].push_back(path);
  }
  std::vector<Finding> findings;
  for (const Culprit& culprit : culprits) {
    Finding& finding = findings.emplace_back(Finding{culprit.function, culprit.with_callees});
    if (findings.size() > kMostFindingsWithPaths) continue;
    const uint32_t hottest = std::ranges::max(paths_by_function.at(culprit.function), {}, [&](uint32_t path) {
      return culprit.change * (culprit.with_callees ? below[path] : paths[path].head - paths[path].base);
    });
    for (uint32_t path = hottest; path != 0; path = paths[path].path.caller) {
      finding.path.push_back(paths[path].path.function);
    }
    std::ranges::reverse(finding.path);
  }
  return findings;
}

// Changes in the verdict's direction come first, the largest first.
void rank_culprits(std::vector<Culprit>& culprits, const Comparison& comparison) {
  const double direction = comparison.verdict == DiffVerdict::improvement ? -1 : 1;
  std::ranges::stable_sort(culprits, std::greater{}, [&](const Culprit& culprit) {
    const FunctionChange& function = comparison.functions[culprit.function];
    // An idle thread waits longer whenever the program takes longer. Only growth beyond that explains anything.
    const double idle_growth =
        records_waits(comparison.mode)
            ? comparison.change.value * (culprit.with_callees ? function.total : function.self).base
            : 0;
    return std::pair(culprit.change * direction > 0,
                     std::copysign(1.0, culprit.change) * (culprit.change - idle_growth));
  });
}

BudgetResult check_budget(const Budget& budget, const Yardstick& yardstick, double alpha) {
  const RunTimes& times = yardstick.times();
  std::vector<bool> covered(times.function_count());
  for (size_t index = 1; index < covered.size(); ++index)
    covered[index] = budget.covers(times.matched().functions[index]);
  const PathSet paths = times.through(covered);
  const Series time = times.sum_within(paths);
  BudgetResult result{budget};
  if (time.sum() == 0) return result;

  using enum BudgetResult::Status;
  if (budget.growth) {
    result.time = time_change(times, time, yardstick.change_within(paths).interval(alpha));
    const Interval& change = result.time.change;
    const double limit = *budget.growth * result.time.base;
    result.status = change.low > 0 && change.value > limit ? exceeded : change.high <= limit ? kept : undecided;
  } else {
    const Interval head = yardstick.measured_head_time(time).interval(alpha);
    result.time = {times.base_mean(time), head.value, head};
    result.status = head.low > *budget.ceiling ? exceeded : head.high <= *budget.ceiling ? kept : undecided;
  }
  return result;
}

bool is_settled(const BudgetResult& result) {
  if (result.status == BudgetResult::Status::exceeded && result.budget.growth) {
    return result.time.change.low > *result.budget.growth * result.time.base;
  }
  return result.status != BudgetResult::Status::undecided;
}

void check_budgets(Comparison& comparison, const Yardstick& yardstick, double alpha) {
  bool any_surely_exceeded = false;
  bool all_settled = true;
  for (const Budget& budget : comparison.options.budgets) {
    if (budget.ceiling && !comparison.in_seconds) {
      throw Error(
          fmt::format("the budget for '{}' is a time, but these files hold only counts of samples", budget.pattern),
          "Compare .pb.gz files, or limit its growth with a percentage.");
    }
    const BudgetResult& result = comparison.budgets.emplace_back(check_budget(budget, yardstick, alpha));
    any_surely_exceeded |= result.status == BudgetResult::Status::exceeded && is_settled(result);
    all_settled &= is_settled(result);
  }
  comparison.settled = any_surely_exceeded || (comparison.settled && (comparison.above_limit || all_settled));
  if (any_surely_exceeded) comparison.runs_needed.reset();
}

void note_what_is_unknown(Comparison& comparison) {
  std::vector<std::string>& notes = comparison.notes;
  if (std::min(comparison.base_runs, comparison.head_runs) == 1) {
    notes.emplace_back(
        "One run cannot show how much runs vary, so 5% is assumed for each function. On a noisier machine noise can "
        "pass for a change, and \"no change\" cannot be shown. Record 5 or more runs a side.");
  }
  if (comparison.options.interleaved) {
    if (comparison.machine && !comparison.machine_removed && comparison.machine->excludes_zero() &&
        !records_waits(comparison.mode)) {
      notes.emplace_back(
          "Most functions moved alike. The runs took turns on one machine, so that counts as the code's doing.");
    }
  } else if (!comparison.machine) {
    notes.emplace_back(
        "Too few functions stayed the same to show the machine's speed, so a slower machine would look like a "
        "regression. The compare command runs both sides on one machine.");
  } else if (std::abs(comparison.machine->value) > comparison.options.fail_above) {
    notes.emplace_back(
        comparison.machine_removed
            ? "Most functions moved alike, which is put down to the machine. Stored runs cannot tell that "
              "from code that changes everything alike; the compare command can."
            : "The machine's speed differed, and waiting may or may not follow it. The change allows for both.");
  }
}

}  // namespace

bool Comparison::fails() const {
  return above_limit ||
         std::ranges::find(budgets, BudgetResult::Status::exceeded, &BudgetResult::status) != budgets.end();
}

Comparison compare_runs(std::span<const Profile> base, std::span<const Profile> head,
                        const ComparisonOptions& options) {
  if (options.interleaved && base.size() != head.size()) {
    throw Error(
        fmt::format("interleaved runs come in pairs, but the base has {} and the head {}", base.size(), head.size()),
        "Leave out --interleaved, or give the folders that `compare --save` wrote.");
  }
  CommonGround ground = find_common_ground(base, head);
  const RunTimes times(match_runs(base, head, ground.match));
  const RecordingInfo& info = base.front().info;
  const AlphaShares shares(options);
  Judgement judgement = judge(times, info.mode, options);

  const Interval measured = Yardstick::measured(times, options.interleaved).overall_change().interval(shares.overall);
  Comparison comparison{
      .options = options,
      .mode = info.mode,
      .in_seconds = info.period != Duration{},
      .base_runs = base.size(),
      .head_runs = head.size(),
      .verdict = judgement.verdict,
      .above_limit = judgement.above_limit,
      .settled = judgement.settled,
      .runs_needed = judgement.runs_needed,
      .change = judgement.change.scaled(1 / times.base_mean(times.totals())),
      .measured = time_change(times, times.totals(), measured),
      .machine = judgement.machine ? std::optional(judgement.machine->interval(shares.overall)) : std::nullopt,
      .machine_removed = judgement.yardstick.is_adjusted(),
      .functions = function_changes(judgement.yardstick, shares),
      .paths = path_changes(judgement.yardstick),
      .notes = std::move(ground.notes),
  };
  rank_culprits(judgement.culprits, comparison);
  comparison.findings = findings_of(judgement.culprits, comparison.paths);
  check_budgets(comparison, judgement.yardstick, shares.each_budget);
  note_what_is_unknown(comparison);
  return comparison;
}

}  // namespace pybpfprof
