#include "tui/rolling_window.h"

#include "analysis/merge.h"

namespace pybpfprof {

void RollingWindow::add(Profile newest) {
  if (!parts_.empty() && parts_.back().info.duration + newest.info.duration <= length_ / 8) {
    merge(parts_.back(), newest);
  } else {
    parts_.push_back(std::move(newest));
  }
  Duration held{};
  for (const Profile& part : parts_) held += part.info.duration;
  // The oldest goes once more than half of it lies outside.
  while (parts_.size() > 1 && held - parts_.front().info.duration / 2 > length_) {
    held -= parts_.front().info.duration;
    parts_.pop_front();
  }
}

Profile RollingWindow::merged() const {
  Profile profile;
  for (const Profile& part : parts_) merge(profile, part);
  return profile;
}

}  // namespace pybpfprof
