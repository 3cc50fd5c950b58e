#include "python/task_list.h"

#include <algorithm>

namespace pybpfprof {
namespace {

constexpr size_t kMostTasks = 1 << 20;
constexpr int kMostStepsBack = 256;

struct ListNode {
  Address next;
  Address previous;
};

// Tasks come and go during the walk, and a new one often takes the address of the last to end. So a step counts only
// if the node points back. Where it does not, the walk backs up to a node that is still in its place.
bool append_linked_tasks(const ObjectReader& objects, Address head, const std::function<void()>& refresh,
                         std::vector<Address>& tasks) {
  std::vector<Address> path{head};
  int steps_back = 0;
  bool is_whole = false;
  for (Address next = objects.at<ListNode>(head).next; steps_back < kMostStepsBack;) {
    const auto node = objects.at<ListNode>(next);
    if (node.previous == path.back() && node.next) {
      is_whole = next == head;
      if (is_whole || tasks.size() + path.size() > kMostTasks) break;
      path.push_back(std::exchange(next, node.next));
      continue;
    }
    refresh();
    for (++steps_back; path.size() > 1 && objects.at<ListNode>(path.back()).previous != path[path.size() - 2];) {
      path.pop_back();
    }
    next = objects.at<ListNode>(path.back()).next;
  }
  const uint32_t node_offset = objects.offsets()["TaskObj.task_node"];
  for (size_t i = 1; i < path.size(); ++i) tasks.push_back(path[i] - node_offset);
  return is_whole;
}

TaskList linked_tasks(const ObjectReader& objects, Address interpreter_state, const std::vector<Address>& thread_states,
                      const std::function<void()>& refresh) {
  const OffsetTable& offsets = objects.offsets();
  TaskList list;
  for (const Address thread_state : thread_states) {
    const Address head = thread_state + offsets["_PyThreadStateImpl.asyncio_tasks_head"];
    list.is_whole &= append_linked_tasks(objects, head, refresh, list.entries);
  }
  // Those whose thread has ended.
  const Address head = interpreter_state + offsets["PyInterpreterState.asyncio_tasks_head"];
  list.is_whole &= append_linked_tasks(objects, head, refresh, list.entries);
  return list;
}

}  // namespace

TaskList list_tasks(const ObjectReader& objects, Address interpreter_state, const std::vector<Address>& thread_states,
                    Address tasks_module, const std::function<void()>& refresh) {
  if (objects.offsets().has("TaskObj.task_node"))
    return linked_tasks(objects, interpreter_state, thread_states, refresh);
  // An eager task is in another set until it first waits, which is no loss.
  Address weak_set = objects.attribute(tasks_module, "_scheduled_tasks");
  if (!weak_set) weak_set = objects.attribute(tasks_module, "_all_tasks");
  const Address set = objects.attribute(weak_set, "data");
  return {objects.set_items(set, kMostTasks), objects.member(set, "PySetObject.mask") < ObjectReader::kMostItems};
}

Address task_of(const ObjectReader& objects, Address entry) {
  if (objects.offsets().has("TaskObj.task_node")) return entry;
  const bool is_weak = objects.type_of(entry).is("weakref.ReferenceType");
  return is_weak ? objects.member(entry, "PyWeakReference.wr_object") : 0;
}

Address running_loop(const ObjectReader& objects, Address thread_state) {
  Address loop = objects.member(thread_state, "_PyThreadStateImpl.asyncio_running_loop");
  if (!loop)
    loop = objects.lookup(objects.member(thread_state, "PyThreadState.dict"), "__asyncio_running_event_loop__");
  if (objects.type_of(loop).is("_RunningLoopHolder")) loop = objects.slot(loop, 0);  // On 3.11.
  return objects.type_of(loop).is("NoneType") ? 0 : loop;
}

}  // namespace pybpfprof
