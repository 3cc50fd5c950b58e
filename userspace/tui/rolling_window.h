#pragma once

#include <deque>

#include "profile/profile.h"

namespace pybpfprof {

// The most recent stretch of a recording. Its cost does not grow with its length, or with how long it has run.
class RollingWindow {
 public:
  explicit RollingWindow(Duration length) : length_(length) {}

  void add(Profile newest);
  Profile merged() const;

 private:
  Duration length_;
  std::deque<Profile> parts_;  // Oldest first; about ten.
};

}  // namespace pybpfprof
