#pragma once

#include <absl/container/flat_hash_set.h>

#include "os/checked_memory.h"
#include "python/tasks.h"
#include "resolve/python_stacks.h"

namespace pybpfprof {

// An asyncio task at one moment.
struct SeenTask {
  Address address = 0;
  Address loop = 0;
  std::string name;
  bool is_running = false;
  std::vector<FrameId> frames;  // Outermost first. None while it runs.
};

// One visit to a running process, to read its tasks.
class TaskReader {
 public:
  // The frames go into the profile of `stacks`.
  struct Context {
    PageCache& pages;
    CodeStore& code_store;
    PythonStacks& stacks;
    Profile& profile;
    bool with_names = false;
  };

  // Lists the tasks and the running loops.
  TaskReader(const Context& context, TrackedProcess& process);

  bool uses_asyncio() const { return uses_asyncio_; }
  size_t task_count() const { return entries_.size(); }

  // The ident of the thread that runs each loop.
  const absl::flat_hash_map<Address, uint64_t>& running_loops() const { return running_loops_; }

  // A task and those above it, the topmost first, as they all were at one moment. No tasks if it has finished.
  // Empty if they changed each time that they were read.
  std::optional<std::vector<SeenTask>> lineage(size_t index);

 private:
  struct RawTask {
    SeenTask seen;
    AwaitChain chain;
  };

  std::vector<RawTask> read_lineage(Address entry);
  SharedCode* code_at(Address address);
  std::vector<FrameId> frames_of(const AwaitChain& chain);
  void note(std::string_view text);
  void note_unknown_layout();

  Context context_;
  const PythonRuntime& python_;
  CheckedMemory checked_;
  ObjectReader objects_;
  bool uses_asyncio_ = false;
  std::vector<Address> entries_;
  absl::flat_hash_map<Address, uint64_t> running_loops_;
  absl::flat_hash_map<Address, std::shared_ptr<SharedCode>> code_;
};

}  // namespace pybpfprof
