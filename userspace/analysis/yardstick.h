#pragma once

#include "analysis/run_times.h"
#include "analysis/statistics.h"

namespace pybpfprof {

// Estimates how a part of the program changed from base to head. docs/regression-method.md derives it.
//
// A run's speed is read from its time in the reference: the call paths that did not change. Dividing by it takes out
// a slower machine and a noisy neighbour alike. Changes are in the time of an average base run.
class Yardstick {
 public:
  // Takes times as they were measured. Interleaved runs come in pairs from one machine.
  static Yardstick measured(const RunTimes& times, bool interleaved);

  // Finds the unchanged majority. Where there is none, the result is that of measured().
  static Yardstick adjusted(const RunTimes& times, bool interleaved);

  bool is_adjusted() const { return adjusted_; }
  const RunTimes& times() const { return *times_; }
  const PathSet& reference_paths() const { return reference_paths_; }

  // With its callees. Such a function is the unchanged majority itself.
  bool holds_most_of_reference(uint32_t function) const { return is_most_of_reference(reference_.total[function]); }

  // Takes paths out of the reference, unless too little of it would be left.
  void exclude(const PathSet& paths);

  // Likewise, but all other paths return to the reference.
  Yardstick excluding_only(const PathSet& paths) const;

  Estimate self_change(uint32_t function) const;
  Estimate total_change(uint32_t function) const;
  Estimate change_within(const PathSet& paths) const;
  Estimate overall_change() const;

  // The head's mean of a time, whatever the machine did.
  Estimate measured_head_time(const Series& time) const;

  // How much longer the head's runs spent in the reference, as a fraction. Only if is_adjusted().
  Estimate machine_change() const;

  // Each run's time for a given amount of work, over an average base run's.
  const Series& slowness() const { return slowness_; }

 private:
  Yardstick(const RunTimes& times, bool interleaved);

  bool set_reference(PathSet paths);
  bool is_most_of_reference(const Series& part) const { return adjusted_ && part.sum() > reference_.sum.sum() / 2; }
  bool is_usable(const Series& reference) const;
  bool has_enough_samples(uint32_t function) const;
  std::vector<Vote> speed_votes() const;
  std::vector<bool> functions_near(double log_ratio) const;
  PathSet unsuspected_paths() const;
  void estimate_run_spread();
  void estimate_machine_spread();

  Estimate change(const Series& time, const Series& part_in_reference) const;
  Estimate subtree_change(const Series& time, const Series& part_in_reference) const;
  Estimate measured_change(const Series& time, const Series& sampling_variance) const;
  Estimate unpaired_change(const Series& time, const Series& sampling_variance) const;

  const RunTimes* times_;
  bool interleaved_;
  bool adjusted_ = false;
  PathSet reference_paths_;
  FunctionTimes reference_;
  Series slowness_;
  double run_spread_;          // How much a typical function's time varies between runs, beyond sampling noise.
  double machine_spread_ = 0;  // How unequally another machine, or another hour, treats unchanged functions.
};

}  // namespace pybpfprof
