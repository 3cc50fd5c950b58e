#pragma once

#include <functional>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace pybpfprof {

// A row of a timeline: a thread, or who holds a process's GIL.
struct Track {
  ProcessId process{};
  std::optional<ThreadId> thread;
  std::vector<const TimelineSpan*> spans;
};

// What a slice is called. Slices of one function share one.
struct SliceLabel {
  std::string name;
  std::string place;
  std::string_view category;  // "python", "native", "kernel", "marker", "state" or "gil".
};

// A profile's timeline as nested slices: a call lasts for as long as consecutive samples show it.
// Under a thread's innermost call is its state, unless it runs with the GIL. Refers to the profile.
class Timeline {
 public:
  // Throws Error if the profile has samples but kept no timeline.
  explicit Timeline(const Profile& profile);

  // By process. Its GIL comes before its threads.
  const std::vector<Track>& tracks() const { return tracks_; }
  const std::vector<SliceLabel>& labels() const { return labels_; }
  std::string name_of(const Track& track) const;

  // Calls `edge` in the order of time, with a label's index where a slice begins and none where the innermost ends.
  void walk(const Track& track, const std::function<void(Duration, std::optional<uint32_t>)>& edge) const;

 private:
  void add_labels(const Track& track);
  void slices_of(const Track& track, const SampleKey& key, std::vector<uint32_t>& labels) const;

  const Profile& profile_;
  Duration origin_{};
  std::vector<Track> tracks_;
  std::vector<SliceLabel> labels_;  // The first are those of the states.
  std::vector<uint32_t> frame_labels_;
  std::vector<uint32_t> thread_labels_;
  absl::flat_hash_map<Frame, uint32_t> function_labels_;
};

}  // namespace pybpfprof
