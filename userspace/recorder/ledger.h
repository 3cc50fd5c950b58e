#pragma once

#include "bpf/wire.h"
#include "profile/profile.h"

namespace pybpfprof {

// Accounts for every sample: each that the kernel side took is in a window's profile, or among its losses.
class Ledger {
 public:
  // Adds what the kernel side has lost since the last call.
  void add_losses(const counters& totals, RecordingInfo& info);

  // For a process that ended before it was sampled, and so before the kernel side could count them.
  void add_missed(uint64_t periods, RecordingInfo& info);

  // For time in which a target ran and the timer did not.
  void add_throttled(Duration length, RecordingInfo& info);

  // For a window that goes on, or that another follows: what is still in the ring belongs to the next.
  static void count_taken(Profile& profile);
  void close_window(const Profile& profile, uint64_t idle_periods);

  // Nothing is in flight any more, so this takes the kernel side's own count.
  void count_last_window(Profile& profile, uint64_t idle_periods) const;

 private:
  counters seen_{};
  Duration throttled_{};  // Less than a period.
  uint64_t counted_here_ = 0;
  uint64_t in_closed_windows_ = 0;
};

}  // namespace pybpfprof
