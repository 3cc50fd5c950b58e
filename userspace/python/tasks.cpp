#include "python/tasks.h"

#include <fmt/format.h>

namespace pybpfprof {
namespace {

constexpr size_t kLongestTaskName = 256;
constexpr size_t kMostCallbacks = 16;
constexpr size_t kMostCells = 16;
constexpr int kMostFuturesFollowed = 16;

bool is_plain_future(const ObjectReader& objects, Address object) {
  return objects.base_named(object, "_asyncio.Future") && !objects.base_named(object, "_asyncio.Task");
}

Address native_task_or_null(const ObjectReader& objects, Address object) {
  return task_kind(objects, object) == TaskKind::native ? object : 0;
}

// Before 3.14 a task does not know who waits for it. But whoever does has asked to be called when it is done.
class CallbackSearch {
 public:
  explicit CallbackSearch(const ObjectReader& objects) : objects_(objects) {}

  // A Future starts as a Task does.
  Address waiter_of(Address future) {
    if (futures_left_-- <= 0) return 0;
    if (const Address waiter = waiter_behind(objects_.member(future, "TaskObj.task_callback0"))) return waiter;
    for (const Address pair :
         objects_.sequence_items(objects_.member(future, "TaskObj.task_callbacks"), kMostCallbacks)) {
      for (const Address callback : objects_.sequence_items(pair, 1)) {
        if (const Address waiter = waiter_behind(callback)) return waiter;
      }
    }
    return 0;
  }

 private:
  Address waiter_behind(Address callback) {
    const PythonType& type = objects_.type_of(callback);
    if (type.is("builtin_function_or_method")) {  // `await`: the waiter's own task_wakeup.
      const Address task = native_task_or_null(objects_, objects_.member(callback, "PyCFunctionObject.m_self"));
      return task && is_wakeup(callback) ? task : 0;
    }
    if (type.is("method")) {  // TaskGroup._on_task_done
      const Address group = objects_.member(callback, "PyMethodObject.im_self");
      return native_task_or_null(objects_, objects_.attribute(group, "_parent_task"));
    }
    if (type.name == "functools.partial" && is_asyncios(objects_.slot(callback, 0))) {  // wait_for() of 3.11
      const auto arguments = objects_.sequence_items(objects_.slot(callback, 1), 1);
      return !arguments.empty() && is_plain_future(objects_, arguments[0]) ? waiter_of(arguments[0]) : 0;
    }
    return is_asyncios(callback) ? waiter_in_closure(objects_.member(callback, "PyFunctionObject.func_closure")) : 0;
  }

  // gather(), wait() and shield() close over the future that their caller awaits, and over counts that keep changing.
  Address waiter_in_closure(Address closure) {
    const ObjectReader unchecked = objects_.unchecked();
    for (const Address cell : objects_.sequence_items(closure, kMostCells)) {
      if (!is_plain_future(unchecked, unchecked.member(cell, "PyCellObject.ob_ref"))) continue;
      if (const Address waiter = waiter_of(objects_.member(cell, "PyCellObject.ob_ref"))) return waiter;
    }
    return 0;
  }

  // As against, say, another task's cancel(). A function's first slot leads to its name.
  bool is_wakeup(Address function) const {
    constexpr std::string_view kName = "task_wakeup";
    const auto name = objects_.constants().read_value<Address>(objects_.slot(function, 0));
    std::string text(kName.size(), '\0');
    return name && objects_.constants().read(*name, text.data(), text.size()) && text == kName;
  }

  bool is_asyncios(Address function) const {
    return objects_.type_of(function).is("function") &&
           objects_.is_text(objects_.member(function, "PyFunctionObject.func_module"), "asyncio.tasks");
  }

  const ObjectReader& objects_;
  int futures_left_ = kMostFuturesFollowed;
};

}  // namespace

TaskKind task_kind(const ObjectReader& objects, Address object) {
  const Address type = objects.base_named(object, "_asyncio.Task");
  if (!type) return objects.type_of(object).name == "Task" ? TaskKind::in_python : TaskKind::none;
  const auto size = objects.constants().read_value<uint64_t>(type + objects.offsets()["PyTypeObject.tp_basicsize"]);
  return size == objects.offsets()["sizeof TaskObj"] ? TaskKind::native : TaskKind::unknown_layout;
}

Address loop_of_task(const ObjectReader& objects, Address task) { return objects.member(task, "TaskObj.task_loop"); }

AwaitChain chain_of_task(const ObjectReader& objects, Address task) {
  AwaitChain chain = read_await_chain(objects, objects.member(task, "TaskObj.task_coro"));
  // A foreign coroutine does not tell whether it has ended. STATE_PENDING is 0.
  if (!chain.foreign_type.empty() && objects.member<uint32_t>(task, "TaskObj.task_state") != 0) return {};
  return chain;
}

std::string name_of_task(const ObjectReader& objects, Address task) {
  const Address name = objects.member(task, "TaskObj.task_name");
  // From 3.12 a default name is its number until someone asks for it.
  if (const auto number = objects.integer(name)) return fmt::format("Task-{}", number->magnitude.value_or(0));
  return objects.text(name, kLongestTaskName).value_or("");
}

Address parent_of_task(const ObjectReader& objects, Address task) {
  if (!objects.offsets().has("TaskObj.task_awaited_by")) return CallbackSearch(objects).waiter_of(task);
  const Address waiters = objects.member(task, "TaskObj.task_awaited_by");
  for (const Address waiter : objects.set_items(waiters, 1)) return native_task_or_null(objects, waiter);
  return native_task_or_null(objects, waiters);
}

}  // namespace pybpfprof
