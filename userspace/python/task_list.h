#pragma once

#include <functional>

#include "python/object_reader.h"

// Where asyncio keeps its tasks and its running loops. From 3.11.
namespace pybpfprof {

inline bool has_readable_tasks(const Layout& layout) { return layout.offsets.has("sizeof TaskObj"); }

struct TaskList {
  std::vector<Address> entries;  // A task, or a weak reference to one: see task_of().
  bool is_whole = true;
};

// `tasks_module` is asyncio.tasks. `refresh` must make later reads see the process as it is then.
TaskList list_tasks(const ObjectReader& objects, Address interpreter_state, const std::vector<Address>& thread_states,
                    Address tasks_module, const std::function<void()>& refresh);

Address task_of(const ObjectReader& objects, Address entry);

// What asyncio.get_running_loop() returns in that thread, or 0.
Address running_loop(const ObjectReader& objects, Address thread_state);

}  // namespace pybpfprof
