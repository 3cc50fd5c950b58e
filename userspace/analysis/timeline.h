#pragma once

#include <functional>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace pybpfprof {

// A row of a timeline: a thread, or who holds a process's GIL.
struct Track {
  struct Span {
    const TimelineSpan* span = nullptr;
    uint32_t slice = 0;  // The innermost. Only Timeline can read it.
  };

  ProcessId process{};
  std::optional<ThreadId> thread;
  std::vector<Span> spans;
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
  // Slices form a tree whose root is 0, so a step in time costs only the slices that begin or end.
  struct Slice {
    uint32_t outer = 0;
    uint32_t label = 0;
    uint32_t depth = 0;
  };

  uint32_t nest(uint32_t outer, uint32_t label);
  uint32_t function_label(FrameId id);
  uint32_t holder_slice(ThreadId thread);
  uint32_t innermost_slice(const SampleKey& key);

  const Profile& profile_;
  Duration origin_{};
  std::vector<Track> tracks_;
  std::vector<SliceLabel> labels_;  // The first are those of the states.
  std::vector<Slice> slices_{1};
  std::vector<uint32_t> stack_slices_;  // By stack id; 0 until it is used.
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> slice_indexes_;
  absl::flat_hash_map<ThreadId, uint32_t> holder_labels_;
  absl::flat_hash_map<Frame, uint32_t> function_labels_;
};

}  // namespace pybpfprof
