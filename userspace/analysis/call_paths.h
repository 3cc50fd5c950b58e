#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/frame_text.h"
#include "analysis/measure.h"
#include "profile/profile.h"

namespace pybpfprof {

// A label that can become a root frame, such as "[process 12 gunicorn]".
enum class Group : uint8_t { process, thread, container, state };

// The words of --by.
std::string_view name_of(Group group);
std::optional<Group> group_named(std::string_view name);

std::string group_text(const Profile& profile, const SampleKey& key, Group group);

// By process where there are several. Folded stacks keep the groups that they came with.
std::vector<Group> default_groups(const Profile& profile);

// The root of every waiting task's path, which keeps them apart from threads.
constexpr std::string_view kTasksRoot = "[asyncio tasks]";

struct PathOptions {
  std::optional<Measure> measure;  // Only the samples that weigh something by it. Empty: all.
  std::vector<Group> groups;
  Granularity granularity = Granularity::line;
  bool state_markers = true;  // Close a waiting stack with its state, and put tasks under kTasksRoot.
  bool inverted = false;      // Innermost frame first, after the groups.
};

struct PathFrame {
  std::string text;  // See frame_text().
  std::string name;
  Category category = Category::marker;
  Frame frame{FrameKind::marker};  // Holds no ids for a frame that was made from a label.
};

struct CallPath {
  std::span<const uint32_t> frames;  // Indexes of CallPaths::frames(). Never empty.
  const Sample* sample = nullptr;
};

// A profile's samples as flame graphs and folded stacks show them. Frames and paths are sorted by their text,
// so nothing depends on the profile's ids, and paths with a common start are neighbours. Refers to the profile.
class CallPaths {
 public:
  CallPaths(const Profile& profile, const PathOptions& options);
  CallPaths(const CallPaths&) = delete;

  const std::vector<PathFrame>& frames() const { return frames_; }

  // One for each sample, so neighbours can be equal.
  const std::vector<CallPath>& paths() const { return paths_; }

 private:
  std::vector<PathFrame> frames_;
  std::vector<uint32_t> indexes_;
  std::vector<CallPath> paths_;
};

// How many frames two paths share at their start.
size_t shared_depth(std::span<const uint32_t> a, std::span<const uint32_t> b);

struct CallNode {
  uint32_t frame = 0;
  uint32_t depth = 0;  // 0 for a root.
  int64_t start = 0;   // The weight to its left in a flame graph.
  int64_t total = 0;
  int64_t self = 0;
};

enum class SiblingOrder : uint8_t { by_text, heaviest_first };

// The nodes that weigh at least `smallest`, each before its callees.
std::vector<CallNode> call_tree(const CallPaths& paths, Measure measure, int64_t smallest, SiblingOrder order);

}  // namespace pybpfprof
