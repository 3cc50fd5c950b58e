#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>

#include <functional>

#include "resolve/tracked_process.h"

namespace pybpfprof {

// Follows the target processes through their events, and finds out which are Python.
class ProcessTable {
 public:
  struct Hooks {
    std::function<bool(Instance, const interpreter&)> install;  // Has the kernel side sample it.
    std::function<void(Instance)> uninstall;
    std::function<void(TrackedProcess&)> recognised;
    std::function<void(const TrackedProcess&, const std::string& reason)> skipped;
    std::function<void(uint64_t samples)> ended_unrecognised;  // A Python process came and went.
  };

  ProcessTable(Hooks hooks, bool keep_mappings) : hooks_(std::move(hooks)), keep_mappings_(keep_mappings) {}

  void on(const process_event& event);
  void on(const exit_event& event);
  void on(const CodeEvent& event);
  void on(const MappingAdded& event);
  void on(const ExecBegun& event);
  void on(const MappingsLost& event);

  // Takes the inspector's results, and gives it what the events since the last call have brought.
  void inspect();
  const Inspector& inspector() const { return inspector_; }

  // For when the ring has lost exits.
  void keep_only(const absl::flat_hash_set<Instance>& live);

  // Null if it is unknown. Lasts until the process's exit or exec is handled.
  TrackedProcess* find(Instance instance);
  TrackedProcess* find_pid(int pid);
  absl::node_hash_map<Instance, TrackedProcess>& all() { return processes_; }

  CodeStore& code_store() { return code_store_; }
  size_t python_processes_seen() const { return python_processes_seen_; }
  bool any_python() const;

  // Libraries are loaded just after an exec, and no wake-up tells of them.
  TimePoint last_exec() const { return last_exec_; }

 private:
  struct EndedProcess {
    uint64_t missed = 0;
    int results_due = 0;
  };

  void inherit(TrackedProcess& child, const TrackedProcess& parent, bool kernel_has_copy);
  void add_mapping(TrackedProcess& process, const Mapping& mapping);
  void request_full_inspection(TrackedProcess& process);
  void inspect_after_its_end(TrackedProcess& process, uint64_t missed);
  void apply(Inspection result);
  void apply_after_the_end(const Inspection& result);
  void start_sampling(TrackedProcess& process, PythonRuntime runtime, bool kernel_has_copy);
  void remove(Instance instance);

  Hooks hooks_;
  bool keep_mappings_;
  absl::node_hash_map<Instance, TrackedProcess> processes_;
  absl::flat_hash_map<int, Instance> instances_by_pid_;
  absl::flat_hash_set<Instance> to_inspect_;
  absl::flat_hash_map<Instance, EndedProcess> ended_;
  absl::flat_hash_set<std::pair<uint64_t, uint64_t>> python_files_;  // Device and inode.
  CodeStore code_store_;
  Inspector inspector_;
  size_t python_processes_seen_ = 0;
  TimePoint last_exec_;
};

}  // namespace pybpfprof
