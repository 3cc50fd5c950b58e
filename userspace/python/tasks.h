#pragma once

#include "python/coroutines.h"

namespace pybpfprof {

enum class TaskKind : uint8_t {
  none,
  native,
  in_python,       // asyncio's own version in Python, which nest_asyncio switches to.
  unknown_layout,  // Of another size than in offsets/.
};

TaskKind task_kind(const ObjectReader& objects, Address object);

// These take a native task.
Address loop_of_task(const ObjectReader& objects, Address task);
AwaitChain chain_of_task(const ObjectReader& objects, Address task);
std::string name_of_task(const ObjectReader& objects, Address task);

// The native task that waits for this one: by `await`, gather(), wait(), wait_for(), shield() or a task group.
// The first, if several do. 0 if none is known.
Address parent_of_task(const ObjectReader& objects, Address task);

}  // namespace pybpfprof
