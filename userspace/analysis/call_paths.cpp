#include "analysis/call_paths.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/enum_names.h"

namespace pybpfprof {
namespace {

constexpr EnumNames<Group, 4> kGroupNames{{"process", "thread", "container", "state"}};

std::string label_text(const Profile& profile, const SampleKey& key, Group group) {
  const ProcessId process = profile[key.thread].process;
  if (group == Group::process) return process_text(profile, process);
  if (group == Group::thread) return thread_text(profile, key.thread);
  return group == Group::container ? container_text(profile, process) : std::string(name_of(key.state));
}

// Numbers the frames of paths in the order of their first use.
class PathFrameTable {
 public:
  PathFrameTable(const Profile& profile, const PathOptions& options)
      : profile_(profile), options_(options), by_id_(profile.frames().size(), kUnused) {}

  void append_path(const SampleKey& key, std::vector<uint32_t>& path) {
    const LabelFrames& labels = label_frames(key);
    path.insert(path.end(), labels.roots.begin(), labels.roots.end());
    const size_t start = path.size();
    if (labels.closing) path.push_back(*labels.closing);
    for (StackId stack = key.stack; stack != StackId{}; stack = profile_[stack].caller) {
      path.push_back(number(profile_[stack].frame));
    }
    if (key.stack == StackId{}) path.push_back(marker(std::string(kNoStack)));
    if (!options_.inverted) std::reverse(path.begin() + start, path.end());
  }

  std::vector<PathFrame> frames;

 private:
  static constexpr uint32_t kUnused = UINT32_MAX;

  struct LabelFrames {
    std::vector<uint32_t> roots;
    std::optional<uint32_t> closing;
  };

  const LabelFrames& label_frames(const SampleKey& key) {
    const auto [entry, added] = by_labels_.try_emplace(SampleKey{{}, key.thread, key.state});
    LabelFrames& labels = entry->second;
    if (!added) return labels;
    if (options_.state_markers && key.state == State::task) labels.roots.push_back(marker(std::string(kTasksRoot)));
    for (const Group group : options_.groups) {
      labels.roots.push_back(marker(group_text(profile_, key, group)));
    }
    if (options_.state_markers && is_waiting(key.state)) {
      labels.closing = marker(fmt::format("[{}]", name_of(key.state)), Category::waiting);
    }
    return labels;
  }

  uint32_t marker(const std::string& text, Category category = Category::marker) {
    const auto [entry, added] = by_text_.try_emplace(text, frames.size());
    if (added) frames.push_back({text, text, category});
    return entry->second;
  }

  uint32_t number(FrameId id) {
    uint32_t& known = by_id_[index_of(id)];
    if (known != kUnused) return known;
    const Frame frame = at_granularity(profile_[id], options_.granularity);
    const auto [entry, added] = by_frame_.try_emplace(frame, frames.size());
    if (added) {
      frames.push_back({frame_text(profile_, frame), frame_name(profile_, frame), category_of(profile_, frame), frame});
    }
    return known = entry->second;
  }

  const Profile& profile_;
  const PathOptions& options_;
  std::vector<uint32_t> by_id_;
  absl::flat_hash_map<Frame, uint32_t> by_frame_;
  absl::flat_hash_map<std::string, uint32_t> by_text_;
  absl::flat_hash_map<SampleKey, LabelFrames> by_labels_;
};

// Moves `frames` into `sorted`, and returns each one's new index. Frames that a reader cannot tell apart become one.
std::vector<uint32_t> sort_frames(std::vector<PathFrame> frames, std::vector<PathFrame>& sorted) {
  std::vector<uint32_t> order(frames.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](uint32_t index) -> const std::string& { return frames[index].text; });
  std::vector<uint32_t> ranks(frames.size());
  for (const uint32_t index : order) {
    if (sorted.empty() || sorted.back().text != frames[index].text) sorted.push_back(std::move(frames[index]));
    ranks[index] = sorted.size() - 1;
  }
  return ranks;
}

}  // namespace

std::string_view name_of(Group group) { return kGroupNames.name(group); }

std::optional<Group> group_named(std::string_view name) { return kGroupNames.find(name); }

std::string group_text(const Profile& profile, const SampleKey& key, Group group) {
  const std::string text = label_text(profile, key, group);
  return fmt::format("[{} {}]", name_of(group), text.empty() ? "none" : text);
}

std::vector<Group> default_groups(const Profile& profile) {
  absl::flat_hash_set<ThreadId> threads;
  bool tells_running = false;
  for (const Sample& sample : profile.samples()) {
    threads.insert(sample.key.thread);
    tells_running |= is_on_cpu(sample.key.state);
  }
  const auto labels = [&](Group group) {
    absl::flat_hash_set<std::string> texts;
    for (const ThreadId thread : threads) texts.insert(label_text(profile, {{}, thread}, group));
    return texts;
  };
  std::vector<Group> groups;
  if (profile.info.period != Duration{}) {
    if (labels(Group::process).size() > 1) groups.push_back(Group::process);
    return groups;
  }
  for (const Group group : {Group::container, Group::process, Group::thread}) {
    const auto texts = labels(group);
    if (texts.size() > texts.count("")) groups.push_back(group);
  }
  if (tells_running) groups.push_back(Group::state);
  return groups;
}

CallPaths::CallPaths(const Profile& profile, const PathOptions& options) {
  PathFrameTable table(profile, options);
  std::vector<size_t> ends;
  for (const Sample& sample : profile.samples()) {
    if (options.measure && weight_of(sample, *options.measure) == 0) continue;
    table.append_path(sample.key, indexes_);
    ends.push_back(indexes_.size());
    paths_.push_back({{}, &sample});
  }
  const std::vector<uint32_t> ranks = sort_frames(std::move(table.frames), frames_);
  for (uint32_t& index : indexes_) index = ranks[index];
  for (size_t i = 0, start = 0; i < paths_.size(); start = ends[i++]) {
    paths_[i].frames = std::span(indexes_).subspan(start, ends[i] - start);
  }
  std::ranges::stable_sort(paths_, [](const CallPath& a, const CallPath& b) {
    return std::ranges::lexicographical_compare(a.frames, b.frames);
  });
}

size_t shared_depth(std::span<const uint32_t> a, std::span<const uint32_t> b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

std::vector<CallNode> call_tree(const CallPaths& call_paths, Measure measure, int64_t smallest, SiblingOrder order) {
  const std::vector<CallPath>& paths = call_paths.paths();
  std::vector<int64_t> before{0};
  for (const CallPath& path : paths) before.push_back(before.back() + weight_of(*path.sample, measure));

  // A node is a range of paths that agree down to its depth.
  struct Range {
    size_t begin, end;
    uint32_t depth;
  };
  const auto weight = [&](const Range& range) { return before[range.end] - before[range.begin]; };
  std::vector<Range> pending;
  const auto split = [&](const Range& callees) {
    const size_t first = pending.size();
    for (size_t begin = callees.begin; begin < callees.end;) {
      const auto frame = [&](const CallPath& path) { return path.frames[callees.depth]; };
      const auto end =
          std::ranges::upper_bound(paths.begin() + begin, paths.begin() + callees.end, frame(paths[begin]), {}, frame);
      const Range range{begin, static_cast<size_t>(end - paths.begin()), callees.depth};
      if (weight(range) >= std::max<int64_t>(smallest, 1)) pending.push_back(range);
      begin = range.end;
    }
    const std::span siblings = std::span(pending).subspan(first);
    if (order == SiblingOrder::heaviest_first) std::ranges::stable_sort(siblings, std::greater{}, weight);
    std::ranges::reverse(siblings);
  };

  std::vector<CallNode> nodes;
  for (split({0, paths.size(), 0}); !pending.empty();) {
    const Range range = pending.back();
    pending.pop_back();
    size_t deeper = range.begin;
    while (deeper < range.end && paths[deeper].frames.size() == range.depth + 1) ++deeper;
    nodes.push_back({paths[range.begin].frames[range.depth], range.depth, before[range.begin], weight(range),
                     before[deeper] - before[range.begin]});
    split({deeper, range.end, range.depth + 1});
  }
  return nodes;
}

}  // namespace pybpfprof
