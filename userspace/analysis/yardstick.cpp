#include "analysis/yardstick.h"

#include <algorithm>

namespace pybpfprof {
namespace {

constexpr double kFewestVoterSamples = 10;      // In all runs together.
constexpr double kFewestReferenceSamples = 20;  // In each run, on average.
constexpr size_t kFewestForMajority = 5;        // No function has more than one such part of the votes.
constexpr double kSameSpeedVotes = 1.5;         // One function alone cannot show that the machine changed; two can.
constexpr double kSuspectErrors = 2.5;  // So far off, a function leaves the reference, though nothing is proved yet.
constexpr double kSuspectSubtreeErrors = 4;
constexpr int kRefinements = 3;

constexpr double kPriorDegrees = 2;  // Of freedom, that the typical function's spread lends to each side.
constexpr double kAssumedDegrees = 30;
constexpr double kAssumedSpread = 0.05;  // Wherever a spread cannot be measured.
constexpr double kLeastMachineSpread = 0.02;
constexpr double kSpreadPerLogFactor = 0.25;  // The more two machines differ, the less alike they treat functions.
constexpr size_t kFewestVotersForSpread = 6;
constexpr double kDeviationsPerMedian = 1.4826;  // Of a normal variable's absolute value.

double squared(double value) { return value * value; }

// Votes go by time, but a hot function that changed must not outvote all the others.
void cap_weights(std::vector<Vote>& votes) {
  std::ranges::sort(votes, std::greater{}, &Vote::weight);
  double rest = 0;
  for (const Vote& vote : votes) rest += vote.weight;
  const size_t parts = std::min(kFewestForMajority, votes.size());
  for (size_t capped = 0; capped < parts; rest -= votes[capped++].weight) {
    const double cap = rest / (parts - capped);
    if (votes[capped].weight > cap && capped + 1 < parts) continue;
    for (size_t index = 0; index < capped; ++index) votes[index].weight = cap;
    return;
  }
}

}  // namespace

Yardstick::Yardstick(const RunTimes& times, bool interleaved)
    : times_(&times),
      interleaved_(interleaved),
      reference_paths_(times.matched().paths.size(), true),
      reference_(times.all()),
      slowness_(1.0, times.totals().size()),
      run_spread_(kAssumedSpread) {}

Yardstick Yardstick::measured(const RunTimes& times, bool interleaved) {
  Yardstick yardstick(times, interleaved);
  yardstick.estimate_run_spread();
  if (!interleaved) yardstick.machine_spread_ = kLeastMachineSpread;
  return yardstick;
}

Yardstick Yardstick::adjusted(const RunTimes& times, bool interleaved) {
  const auto without_reference = [&] {
    Yardstick yardstick = measured(times, interleaved);
    if (!interleaved) yardstick.machine_spread_ = kAssumedSpread;
    return yardstick;
  };
  Yardstick yardstick(times, interleaved);
  if (!yardstick.set_reference(yardstick.reference_paths_)) return without_reference();

  std::vector<Vote> votes = yardstick.speed_votes();
  if (votes.size() < 2) return without_reference();
  votes.push_back({0, kSameSpeedVotes * std::ranges::max(votes, {}, &Vote::weight).weight});
  if (!yardstick.set_reference(times.ending_in(yardstick.functions_near(weighted_median(votes))))) {
    return without_reference();
  }

  for (int pass = 0; pass < kRefinements; ++pass) {
    PathSet paths = yardstick.unsuspected_paths();
    if (paths == yardstick.reference_paths_ || !yardstick.set_reference(std::move(paths))) break;
  }
  return yardstick;
}

bool Yardstick::set_reference(PathSet paths) {
  FunctionTimes reference = times_->within(paths);
  if (!is_usable(reference.sum)) return false;
  adjusted_ = true;
  reference_paths_ = std::move(paths);
  reference_ = std::move(reference);
  slowness_ = reference_.sum / times_->base_mean(reference_.sum);
  estimate_run_spread();
  if (!interleaved_) estimate_machine_spread();
  return true;
}

Yardstick Yardstick::excluding_only(const PathSet& paths) const {
  Yardstick other = *this;
  PathSet rest = paths;
  rest.flip();
  other.set_reference(std::move(rest));
  return other;
}

void Yardstick::exclude(const PathSet& paths) {
  if (adjusted_) set_reference(without(reference_paths_, paths));
}

bool Yardstick::is_usable(const Series& reference) const {
  return (reference / times_->periods()).min() >= 1 &&
         times_->samples_in(reference) >= kFewestReferenceSamples * reference.size();
}

bool Yardstick::has_enough_samples(uint32_t function) const {
  return times_->samples_in(times_->all().self[function]) >= kFewestVoterSamples;
}

// For each function of both sides, the logarithm of head over base.
std::vector<Vote> Yardstick::speed_votes() const {
  std::vector<Vote> votes;
  for (uint32_t function = 0; function < times_->function_count(); ++function) {
    const Series& time = times_->all().self[function];
    const double base = times_->base_mean(time);
    const double head = times_->head_mean(time);
    if (base == 0 || head == 0 || !has_enough_samples(function)) continue;
    // A function must not gain weight by growing, so its smaller side counts.
    votes.push_back({std::log(head / base), std::min(base, head)});
  }
  cap_weights(votes);
  return votes;
}

// Those whose time changed by about this ratio, and those too small to tell.
std::vector<bool> Yardstick::functions_near(double log_ratio) const {
  std::vector<bool> near(times_->function_count(), true);
  for (uint32_t function = 0; function < near.size(); ++function) {
    if (!has_enough_samples(function)) continue;
    const Series& time = times_->all().self[function];
    const double base = times_->base_mean(time);
    const double head = times_->head_mean(time) / std::exp(log_ratio);
    const Estimate of_share = change(time, Series(time.size()));
    const double variance = of_share.variance - of_share.lasting_variance + squared(kAssumedSpread / 2 * base);
    near[function] = !Estimate{head - base, variance}.is_beyond(kSuspectErrors);
  }
  return near;
}

// Many small changes can shift the reference's sum, and the unchanged functions would then seem to move the other way.
// So each function is held against the median change, which they do not shift.
PathSet Yardstick::unsuspected_paths() const {
  const size_t count = times_->function_count();
  std::vector<Estimate> changes;
  std::vector<Vote> votes;
  for (uint32_t function = 0; function < count; ++function) {
    const double change = changes.emplace_back(self_change(function)).value;
    const double base = times_->base_mean(times_->all().self[function]);
    if (base > 0 && reference_.self[function].sum() > 0) votes.push_back({change / base, base});
  }
  cap_weights(votes);
  const double median = weighted_median(std::move(votes));
  const auto stands_out = [&](Estimate change, const Series& time, double errors) {
    change.value -= median * times_->base_mean(time);
    return change.is_beyond(errors);
  };

  std::vector<bool> by_self(count);
  std::vector<bool> by_total(count);
  for (uint32_t function = 1; function < count; ++function) {
    by_self[function] = stands_out(changes[function], times_->all().self[function], kSuspectErrors);
  }
  PathSet paths = times_->ending_in(by_self);
  paths.flip();
  const FunctionTimes rest = times_->within(paths);
  for (uint32_t function = 1; function < count; ++function) {
    const Series& time = rest.total[function];
    by_total[function] =
        time.sum() < rest.sum.sum() / 2 && stands_out(change(time, Series(time.size())), time, kSuspectSubtreeErrors);
  }
  return without(std::move(paths), times_->through(by_total));
}

void Yardstick::estimate_run_spread() {
  std::vector<Vote> votes;
  for (uint32_t function = 0; function < times_->function_count(); ++function) {
    if (!has_enough_samples(function)) continue;
    const Series time = times_->all().self[function] / slowness_;
    const Series sampling = time * times_->periods() / slowness_;
    for (const auto side : {&RunTimes::base_of, &RunTimes::head_of}) {
      const std::span<const double> values = (times_->*side)(time);
      const double mean = mean_of(values);
      if (values.size() < 2 || mean == 0) continue;
      const double excess = variance_of(values) - mean_of((times_->*side)(sampling));
      votes.push_back({std::sqrt(std::max(excess, 0.0)) / mean, mean});
    }
  }
  run_spread_ = votes.empty() ? kAssumedSpread : weighted_median(std::move(votes));
}

// Repeated runs cannot show what differs between two machines. The scatter of all functions around the factor can.
void Yardstick::estimate_machine_spread() {
  machine_spread_ = 0;
  std::vector<Vote> deviations;
  std::vector<Vote> errors;
  for (uint32_t function = 0; function < times_->function_count(); ++function) {
    const Series time = times_->all().self[function] / slowness_;
    const double base = times_->base_mean(time);
    if (base == 0 || times_->head_mean(time) == 0 || !has_enough_samples(function)) continue;
    const Estimate estimate = self_change(function);
    deviations.push_back({std::abs(estimate.value) / base, base});
    errors.push_back({estimate.error() / base, base});
  }
  cap_weights(deviations);
  cap_weights(errors);
  const double scatter = squared(kDeviationsPerMedian * weighted_median(deviations)) - squared(weighted_median(errors));
  const double expected =
      squared(kLeastMachineSpread) + squared(kSpreadPerLogFactor * std::log(times_->head_mean(slowness_)));
  machine_spread_ = std::sqrt(deviations.size() < kFewestVotersForSpread ? expected : std::max(scatter, expected));
}

Estimate Yardstick::self_change(uint32_t function) const {
  return change(times_->all().self[function], reference_.self[function]);
}

Estimate Yardstick::total_change(uint32_t function) const {
  return subtree_change(times_->all().total[function], reference_.total[function]);
}

Estimate Yardstick::change_within(const PathSet& paths) const {
  PathSet in_reference = paths;
  for (size_t path = 0; path < paths.size(); ++path) in_reference[path] = paths[path] && reference_paths_[path];
  return subtree_change(times_->sum_within(paths), times_->sum_within(in_reference));
}

Estimate Yardstick::overall_change() const {
  const Series none(times_->totals().size());
  return adjusted_ ? subtree_change(times_->all().sum, reference_.sum) : measured_change(times_->totals(), none);
}

Estimate Yardstick::measured_head_time(const Series& time) const {
  const std::span<const double> values = times_->head_of(time);
  const double mean = mean_of(values);
  const double sampling = times_->head_mean(time * times_->periods());
  if (values.size() == 1) return {mean, sampling + squared(kAssumedSpread * mean), 0, kAssumedDegrees};
  return {mean, std::max(variance_of(values), sampling) / values.size(), 0, values.size() - 1.0};
}

Estimate Yardstick::machine_change() const {
  Yardstick plain = measured(*times_, interleaved_);
  plain.machine_spread_ = 0;
  return plain.measured_change(slowness_, slowness_ * slowness_ * times_->periods() / reference_.sum);
}

// A subtree that holds most of the reference is the majority itself. Only the rest of it can have changed.
Estimate Yardstick::subtree_change(const Series& time, const Series& part_in_reference) const {
  if (!is_most_of_reference(part_in_reference)) return change(time, part_in_reference);
  const Series rest = (time - part_in_reference).apply([](double value) { return std::max(value, 0.0); });
  return change(rest, Series(time.size()));
}

Estimate Yardstick::change(const Series& time, const Series& part_in_reference) const {
  const Series& periods = times_->periods();
  if (!adjusted_) return measured_change(time, time * periods);

  // Nothing is measured against itself, or a large function would hide most of its own change.
  Series reference = reference_.sum - part_in_reference;
  if (!is_usable(reference)) reference = reference_.sum;
  const Series slowness = reference / times_->base_mean(reference);
  const Series adjusted = time / slowness;
  return unpaired_change(adjusted, adjusted * periods / slowness + adjusted * adjusted * periods / reference);
}

Estimate Yardstick::measured_change(const Series& time, const Series& sampling_variance) const {
  const size_t pairs = times_->matched().base_count;
  if (!interleaved_ || pairs < 2) return unpaired_change(time, sampling_variance);
  std::vector<double> differences(pairs);
  for (size_t pair = 0; pair < pairs; ++pair) differences[pair] = time[pairs + pair] - time[pair];
  const double variance = std::max(variance_of(differences), sampling_variance.sum() / pairs);
  return {mean_of(differences), variance / pairs, 0, pairs - 1.0};
}

Estimate Yardstick::unpaired_change(const Series& time, const Series& sampling_variance) const {
  Estimate estimate{times_->head_mean(time) - times_->base_mean(time)};
  for (const auto side : {&RunTimes::base_of, &RunTimes::head_of}) {
    const std::span<const double> values = (times_->*side)(time);
    const double sampling = mean_of((times_->*side)(sampling_variance));
    const double spread = values.size() > 1 ? run_spread_ : std::max(run_spread_, kAssumedSpread);
    const double typical = sampling + squared(spread * mean_of(values));
    // A few runs can agree by luck, so their own variance is pulled towards the typical one.
    const double degrees = values.size() - 1.0;
    const double moderated = (degrees * variance_of(values) + kPriorDegrees * typical) / (degrees + kPriorDegrees);
    estimate.variance += std::max(moderated, sampling) / values.size();
  }
  estimate.lasting_variance = squared(machine_spread_ * times_->base_mean(time));
  estimate.variance += estimate.lasting_variance;
  const size_t fewest = std::min(times_->matched().base_count, times_->matched().head_count());
  estimate.degrees_of_freedom = fewest == 1 ? kAssumedDegrees : 2 * (fewest - 1 + kPriorDegrees);
  return estimate;
}

}  // namespace pybpfprof
