#include "analysis/verdict.h"

#include <algorithm>

namespace pybpfprof {
namespace {

constexpr double kNegligibleChange = 0.02;  // Below this and below the limit, a proved change is still "no change".
constexpr double kMissRate = 0.2;           // Of the number of runs that is said to settle it.
constexpr double kLaxerForRulingOut = 5;    // A wrong "no change" gets the customary 5%, where a false alarm gets 1%.
constexpr double kMostRunsWorthNaming = 10000;

// What one yardstick says of the total.
struct Reading {
  Yardstick yardstick;
  std::vector<Culprit> culprits;
  Estimate net;
  Interval change;
  int proved_sign = 0;

  Estimate noisiest;   // What keeps the result open, if it is.
  double ceiling = 0;  // No slowdown is likely to be larger.
};

// The culprits' paths. Extracting or inlining a function moves time to or from its callers, whose own change may be
// lost in their noise, so the callers of a new or vanished culprit count too.
PathSet paths_of_culprits(const RunTimes& times, const std::vector<Culprit>& culprits) {
  std::vector<bool> by_self(times.function_count());
  std::vector<bool> by_total(times.function_count());
  std::vector<bool> one_sided(times.function_count());
  for (const Culprit& culprit : culprits) {
    (culprit.with_callees ? by_total : by_self)[culprit.function] = true;
    const Series& time = times.all().total[culprit.function];
    one_sided[culprit.function] = times.base_mean(time) == 0 || times.head_mean(time) == 0;
  }
  const std::vector<MatchedPath>& all_paths = times.matched().paths;
  for (const MatchedPath& path : all_paths) {
    if (one_sided[path.function]) by_self[all_paths[path.caller].function] = true;
  }
  PathSet paths = times.through(by_total);
  for (size_t path = 1; path < paths.size(); ++path) paths[path] = paths[path] || by_self[all_paths[path].function];
  return paths;
}

// Covers both intervals. Its value is the one between theirs that is nearest to zero.
Interval either_of(const Interval& a, const Interval& b) {
  const auto [least, most] = std::minmax(a.value, b.value);
  return {std::clamp(0.0, least, most), std::min(a.low, b.low), std::max(a.high, b.high)};
}

RunTimes on_cpu_part(const RunTimes& times) {
  MatchedRuns matched = times.matched();
  for (MatchedRun& run : matched.runs) std::erase_if(run.times, [](const auto& entry) { return !entry.on_cpu; });
  return RunTimes(std::move(matched));
}

class Judge {
 public:
  Judge(const RunTimes& times, const ComparisonOptions& options)
      : times_(times),
        options_(options),
        alpha_(options.false_alarm_rate),
        shares_(options),
        alphas_(times, shares_.self_times, shares_.total_times),
        base_total_(times.base_mean(times.totals())),
        limit_(options.fail_above * base_total_),
        negligible_(std::min(limit_, kNegligibleChange * base_total_)) {}

  Judgement of_running_time() const {
    Yardstick yardstick = Yardstick::adjusted(times_, options_.interleaved);
    if (!yardstick.is_adjusted()) return conclude(read_measured(std::move(yardstick)), std::nullopt);
    Reading adjusted = read_adjusted(std::move(yardstick));
    const Estimate machine = adjusted.yardstick.machine_change();
    if (!options_.interleaved) return conclude(std::move(adjusted), machine);

    // Interleaved runs had the same machine. If all functions moved alike beyond chance, the code did that.
    Reading measured = read_measured(Yardstick::measured(times_, true));
    const bool only_total_shows_it =
        is_notable(adjusted) ? adjusted.change.value <= limit_ && measured.change.low > limit_ : is_notable(measured);
    const bool all_moved =
        machine.is_significant(shares_.overall) && std::abs(machine.value) * base_total_ > negligible_;
    if (only_total_shows_it || all_moved) return conclude(std::move(measured), machine);
    // Only the measured total can rule out that everything is slower alike.
    adjusted.ceiling = std::max(adjusted.change.high, measured.net.interval(kLaxerForRulingOut * alpha_).high);
    adjusted.noisiest = measured.net;
    return conclude(std::move(adjusted), machine);
  }

  // Waiting may or may not follow the machine's speed: a sleep does not, and a wait for a busy child does.
  Judgement of_waiting_time() const {
    Reading reading = read_measured(Yardstick::measured(times_, options_.interleaved));
    const RunTimes running = on_cpu_part(times_);
    const Yardstick yardstick = Yardstick::adjusted(running, options_.interleaved);
    if (!yardstick.is_adjusted()) return conclude(std::move(reading), std::nullopt);
    const Estimate machine = yardstick.machine_change();
    if (!options_.interleaved) {
      const double shift = times_.head_mean(times_.totals()) * (1 / (1 + machine.value) - 1);
      Interval& change = reading.change;
      change = either_of(change, {change.value + shift, change.low + shift, change.high + shift});
      if (!change.excludes_zero()) reading.proved_sign = 0;
      reading.ceiling = change.high;
      reading.noisiest.variance += shift * shift;
      reading.noisiest.lasting_variance += shift * shift;
    }
    return conclude(std::move(reading), machine);
  }

 private:
  Reading read_measured(Yardstick yardstick) const {
    std::vector<Culprit> culprits = find_culprits(yardstick, alphas_);
    const Estimate net = yardstick.overall_change();
    Reading reading{std::move(yardstick), std::move(culprits), net, net.interval(shares_.overall)};
    if (reading.change.excludes_zero()) reading.proved_sign = net.value > 0 ? 1 : -1;
    reading.noisiest = net;
    reading.ceiling = reading.change.high;
    return reading;
  }

  Reading read_adjusted(Yardstick yardstick) const {
    std::vector<Culprit> culprits = find_culprits(yardstick, alphas_);
    // Functions that look changed without proof may be noise, or may be where the culprits' work went.
    const PathSet proved = paths_of_culprits(times_, culprits);
    const Interval of_proved = yardstick.excluding_only(proved).overall_change().interval(alpha_);
    Yardstick without_suspects = yardstick;
    without_suspects.exclude(proved);
    const Estimate net = without_suspects.overall_change();
    Reading reading{std::move(yardstick), std::move(culprits), net, either_of(of_proved, net.interval(alpha_))};
    // The reference was chosen by looking at the data, so the net change alone proves nothing. A culprit does.
    const auto agrees = [&](const Culprit& culprit) { return culprit.change * net.value > 0; };
    if (reading.change.excludes_zero() && std::ranges::any_of(reading.culprits, agrees)) {
      reading.proved_sign = net.value > 0 ? 1 : -1;
    }
    allow_for_unseen_changes(reading);
    return reading;
  }

  // The functions in the reference count as unchanged, but each is only known so well.
  void allow_for_unseen_changes(Reading& reading) const {
    const Yardstick& yardstick = reading.yardstick;
    const FunctionTimes unchanged = times_.within(yardstick.reference_paths());
    reading.noisiest = reading.net;
    for (uint32_t function = 1; function < times_.function_count(); ++function) {
      if (unchanged.self[function].sum() == 0) continue;
      const Estimate estimate = yardstick.self_change(function);
      if (estimate.variance > reading.noisiest.variance) reading.noisiest = estimate;
    }
    reading.noisiest.value = reading.net.value;
    const Interval widest = reading.noisiest.interval(alpha_);
    reading.ceiling = std::max(widest.high, reading.change.high);
    if (reading.proved_sign == 0) reading.change = either_of(reading.change, widest);
  }

  bool is_notable(const Reading& reading) const { return reading.proved_sign * reading.change.value > negligible_; }

  Judgement conclude(Reading reading, const std::optional<Estimate>& machine) const {
    const bool repeated = fewest_runs() > 1;
    const bool within_limit = repeated && reading.ceiling <= limit_;
    Judgement judgement{std::move(reading.yardstick), std::move(reading.culprits), machine, reading.change};
    if (is_notable(reading)) {
      judgement.verdict = reading.proved_sign > 0 ? DiffVerdict::regression : DiffVerdict::improvement;
    } else if (within_limit) {
      judgement.verdict = DiffVerdict::no_change;
    }
    judgement.above_limit = judgement.verdict == DiffVerdict::regression && reading.change.value > limit_;
    judgement.settled = judgement.above_limit ? reading.change.low > limit_ : within_limit;
    if (!judgement.settled) {
      judgement.runs_needed =
          runs_to_settle(reading.change.value, judgement.above_limit ? reading.net : reading.noisiest);
    }
    return judgement;
  }

  // Supposes that the true change is the estimated one, or a little way from the limit if that is close to it.
  std::optional<size_t> runs_to_settle(double change, const Estimate& noise) const {
    const double distance = std::max(std::abs(change - limit_), limit_ / 2);
    const double error = distance / (normal_bound(alpha_) + normal_bound(kMissRate));
    const double room = error * error - noise.lasting_variance;
    const double runs = std::ceil(fewest_runs() * (noise.variance - noise.lasting_variance) / room);
    if (room <= 0 || runs > kMostRunsWorthNaming) return std::nullopt;
    constexpr size_t kFewestMore = 3;
    return std::max(static_cast<size_t>(runs), fewest_runs() + kFewestMore);
  }

  size_t fewest_runs() const { return std::min(times_.matched().base_count, times_.matched().head_count()); }

  const RunTimes& times_;
  const ComparisonOptions& options_;
  double alpha_;
  AlphaShares shares_;
  FunctionAlphas alphas_;
  double base_total_;
  double limit_;
  double negligible_;
};

}  // namespace

AlphaShares::AlphaShares(const ComparisonOptions& options) {
  const double for_budgets = options.budgets.empty() ? 0 : options.false_alarm_rate / 4;
  const double rest = options.false_alarm_rate - for_budgets;
  self_times = 0.5 * rest;
  total_times = 0.2 * rest;
  overall = 0.3 * rest;
  each_budget = for_budgets / std::max<size_t>(options.budgets.size(), 1);
}

Judgement judge(const RunTimes& times, Mode mode, const ComparisonOptions& options) {
  const Judge judge(times, options);
  return records_waits(mode) ? judge.of_waiting_time() : judge.of_running_time();
}

}  // namespace pybpfprof
