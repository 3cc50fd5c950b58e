#include "recorder/ledger.h"

#include <array>

#include "analysis/measure.h"
#include "resolve/notes.h"

namespace pybpfprof {
namespace {

constexpr const char* kUnrecognised = "before the process was recognised as Python";
constexpr std::array<std::pair<counter, const char*>, 3> kLossReasons{{
    {COUNTER_RING_FULL, "the ring buffer was full"},
    {COUNTER_UNRECOGNISED, kUnrecognised},
    {COUNTER_THINNED, "short waits whose stack was not sampled"},
}};
constexpr const char* kUntrackedNote =
    "The kernel had no room to track some processes or threads, so they are missing.";

}  // namespace

void Ledger::add_losses(const counters& totals, RecordingInfo& info) {
  for (const auto& [kind, reason] : kLossReasons) {
    if (const uint64_t more = totals.values[kind] - seen_.values[kind]) info.lost[reason] += more;
  }
  if (totals.values[COUNTER_UNTRACKED] > seen_.values[COUNTER_UNTRACKED]) add_note(info, kUntrackedNote);
  seen_ = totals;
}

void Ledger::add_missed(uint64_t periods, RecordingInfo& info) {
  info.lost[kUnrecognised] += periods;
  counted_here_ += periods;
}

void Ledger::add_throttled(Duration length, RecordingInfo& info) {
  throttled_ += length;
  const uint64_t periods = throttled_ / info.period;
  throttled_ %= info.period;
  if (periods) info.lost["the kernel throttled the timer (at most)"] += periods;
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
