#include "resolve/task_tree.h"

#include <algorithm>
#include <map>

namespace pybpfprof {
namespace {

constexpr auto kLongestTaskDump = std::chrono::seconds(10);

// Each lineage is of one moment, and is a path from the root. So a task that moved between two is there twice,
// and no task is below a line that its parent was not at.
class TaskTree {
 public:
  void add(std::vector<SeenTask> lineage) {
    size_t parent = 0;
    for (SeenTask& task : lineage) {
      const auto [entry, added] = places_.try_emplace({parent, task.address, task.frames}, nodes_.size());
      if (added) {
        nodes_[parent].children.push_back(nodes_.size());
        nodes_.push_back({std::move(task)});
      }
      parent = entry->second;
    }
  }

  std::vector<TaskGroup> groups() {
    // Children come after their parent.
    std::map<std::pair<std::vector<FrameId>, std::vector<size_t>>, size_t> shapes;
    for (size_t index = nodes_.size(); index-- > 0;) {
      Node& node = nodes_[index];
      std::vector<size_t> below;
      below.reserve(node.children.size());
      for (const size_t child : node.children) below.push_back(nodes_[child].shape);
      std::ranges::sort(below);
      node.shape = shapes.try_emplace({node.task.frames, std::move(below)}, shapes.size()).first->second;
    }
    return group(nodes_.front().children);
  }

 private:
  struct Node {
    SeenTask task;
    std::vector<size_t> children;
    size_t shape = 0;  // Equal for equal frames and equal children.
  };

  // "Task-9" comes before "Task-10".
  static bool is_earlier_name(const std::string& one, const std::string& other) {
    return one.size() != other.size() ? one.size() < other.size() : one < other;
  }

  std::vector<TaskGroup> group(const std::vector<size_t>& siblings) const {
    std::map<size_t, std::pair<TaskGroup, std::vector<size_t>>> by_shape;
    for (const size_t index : siblings) {
      const Node& node = nodes_[index];
      auto& [tasks, children] = by_shape[node.shape];
      if (tasks.names.empty()) tasks = {{}, node.task.is_running, node.task.frames};
      tasks.names.push_back(node.task.name);
      children.insert(children.end(), node.children.begin(), node.children.end());
    }
    std::vector<TaskGroup> groups;
    for (auto& [shape, entry] : by_shape) {
      auto& [tasks, children] = entry;
      std::ranges::sort(tasks.names, is_earlier_name);
      tasks.children = group(children);
      groups.push_back(std::move(tasks));
    }
    std::ranges::sort(groups, is_earlier_name, [](const TaskGroup& tasks) -> auto& { return tasks.names.front(); });
    return groups;
  }

  std::vector<Node> nodes_{1};
  absl::flat_hash_map<std::tuple<size_t, Address, std::vector<FrameId>>, size_t> places_;
};

}  // namespace

void read_task_tree(TaskReader& reader, DumpedProcess& process, RecordingInfo& info) {
  TaskTree tree;
  const TimePoint limit = Clock::now() + kLongestTaskDump;
  for (size_t i = 0; i < reader.task_count(); ++i) {
    if (Clock::now() > limit) {
      info.notes.push_back(fmt::format("There was time to read only {} of {} tasks.", i, reader.task_count()));
      break;
    }
    auto lineage = reader.lineage(i);
    if (lineage) tree.add(std::move(*lineage));
    process.tasks_changed += !lineage;
  }
  process.tasks = tree.groups();
}

}  // namespace pybpfprof
