#include "recorder/ledger.h"

#include <algorithm>
#include <array>

#include "analysis/measure.h"

namespace pybpfprof {
namespace {

constexpr const char* kUnrecognised = "before the process was recognised as Python";
constexpr std::array<std::pair<counter, const char*>, 3> kLossReasons{{
    {COUNTER_RING_FULL, "the ring buffer was full"},
    {COUNTER_UNRECOGNISED, kUnrecognised},
    {COUNTER_THINNED, "short waits whose stack was not sampled"},
}};
constexpr const char* kUntrackedNote =
    "The kernel had no memory to track some processes or threads, so they are missing.";

}  // namespace

void Ledger::add_losses(const counters& totals, uint64_t throttled, RecordingInfo& info) {
  for (const auto& [kind, reason] : kLossReasons) {
    if (const uint64_t more = totals.values[kind] - seen_.values[kind]) info.lost[reason] += more;
  }
  if (const uint64_t more = throttled - std::exchange(throttled_, throttled)) {
    info.lost["the kernel throttled the timer (at most)"] += more;
    counted_here_ += more;
  }
  const bool more_untracked = totals.values[COUNTER_UNTRACKED] > seen_.values[COUNTER_UNTRACKED];
  if (more_untracked && std::ranges::count(info.notes, kUntrackedNote) == 0) info.notes.emplace_back(kUntrackedNote);
  seen_ = totals;
}

void Ledger::add_missed(uint64_t periods, RecordingInfo& info) {
  info.lost[kUnrecognised] += periods;
  counted_here_ += periods;
}

void Ledger::count_taken(Profile& profile) {
  profile.info.samples_taken = total_of(profile, Measure::threads);
  for (const auto& [reason, periods] : profile.info.lost) profile.info.samples_taken += periods;
}

void Ledger::close_window(const Profile& profile, uint64_t idle_periods) {
  in_closed_windows_ += profile.info.samples_taken + idle_periods;
}

void Ledger::count_last_window(Profile& profile, uint64_t idle_periods) const {
  profile.info.samples_taken = seen_.values[COUNTER_TAKEN] + counted_here_ - in_closed_windows_ - idle_periods;
}

}  // namespace pybpfprof
