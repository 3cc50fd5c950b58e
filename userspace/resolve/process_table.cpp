#include "resolve/process_table.h"

#include <algorithm>

#include "os/process_memory.h"

namespace pybpfprof {
namespace {

// Beyond this, one reading of /proc is cheaper, and the list stays bounded.
constexpr size_t kMostUninspected = 1024;

// More than the kernel lets a process have by default, so some of them are gone.
constexpr size_t kMostMappingsKept = 65536;

bool is_same_file(const Mapping& one, const Mapping& other) {
  return one.device == other.device && one.inode == other.inode;
}

}  // namespace

TrackedProcess* ProcessTable::find(Instance instance) {
  const auto entry = processes_.find(instance);
  return entry == processes_.end() ? nullptr : &entry->second;
}

TrackedProcess* ProcessTable::find_pid(int pid) {
  const auto entry = instances_by_pid_.find(pid);
  return entry == instances_by_pid_.end() ? nullptr : find(entry->second);
}

bool ProcessTable::any_python() const {
  return std::ranges::any_of(processes_, [](const auto& entry) { return entry.second.python.has_value(); });
}

void ProcessTable::on(const process_event& event) {
  const Instance instance = instance_of(event.header);
  if (find(instance)) return;
  const int pid = static_cast<int>(event.pid);
  TrackedProcess* before = find_pid(pid);
  const auto first_mappings = before && event.origin == ORIGIN_EXEC ? std::move(before->next_program) : std::nullopt;
  if (before) remove(before->instance);

  TrackedProcess& process = processes_[instance] = {instance, pid, static_cast<int>(event.header.tid),
                                                    time_of(event.header), task_name(event.name)};
  instances_by_pid_[pid] = instance;
  if (event.origin == ORIGIN_EXEC) last_exec_ = process.start;
  const TrackedProcess* parent = event.origin == ORIGIN_FORK ? find(static_cast<Instance>(event.parent)) : nullptr;
  if (parent) {
    inherit(process, *parent, event.inherited);
  } else if (first_mappings && !first_mappings->empty()) {
    for (const Mapping& mapping : *first_mappings) add_mapping(process, mapping);
  } else {
    request_full_inspection(process);
  }
}

void ProcessTable::inherit(TrackedProcess& child, const TrackedProcess& parent, bool kernel_has_copy) {
  child.labels = parent.labels;
  child.executable = parent.executable;
  child.address_space = parent.address_space;
  child.loaded_code = parent.loaded_code;
  child.maps_known_python = parent.maps_known_python;
  if (parent.python) start_sampling(child, *parent.python, kernel_has_copy);
  if (parent.being_inspected || parent.refused || to_inspect_.contains(parent.instance)) request_full_inspection(child);
}

void ProcessTable::on(const exit_event& event) {
  TrackedProcess* process = find(instance_of(event.header));
  if (!process) return;
  if (process->python || process->maps_known_python) {
    python_processes_seen_ += !process->python;
    if (event.missed) hooks_.ended_unrecognised(event.missed);
  } else {
    inspect_after_its_end(*process, event.missed);
  }
  remove(process->instance);
}

// A process can come and go while the profiler waits for a CPU. If it was the only Python, that is a loss to count,
// and no reason to say that there was none. Once a file is known to be Python, its mappings alone tell.
void ProcessTable::inspect_after_its_end(TrackedProcess& process, uint64_t missed) {
  const bool needs_more = !process.uninspected.empty() && python_files_.empty();
  if (needs_more) inspector_.submit({{process.instance, process.pid, process.executable, process.uninspected}});
  if (const int results = needs_more + process.being_inspected) ended_[process.instance] = {missed, results};
}

void ProcessTable::apply_after_the_end(const Inspection& result) {
  const auto entry = ended_.find(result.instance);
  if (entry == ended_.end()) return;
  python_processes_seen_ += result.runtime.has_value();
  if (result.runtime && entry->second.missed) hooks_.ended_unrecognised(entry->second.missed);
  if (result.runtime || --entry->second.results_due == 0) ended_.erase(entry);
}

void ProcessTable::remove(Instance instance) {
  const auto node = processes_.extract(instance);
  if (node.mapped().python) hooks_.uninstall(instance);  // It may have been installed after the kernel cleared it.
  instances_by_pid_.erase(node.mapped().pid);
  to_inspect_.erase(instance);
}

void ProcessTable::keep_only(const absl::flat_hash_set<Instance>& live) {
  std::vector<Instance> ended;
  for (const auto& [instance, process] : processes_) {
    if (!live.contains(instance)) ended.push_back(instance);
  }
  for (const Instance instance : ended) remove(instance);
}

void ProcessTable::on(const CodeEvent& event) {
  TrackedProcess* process = find(instance_of(event.head->header));
  if (!process || !process->python) return;
  auto code = code_store_.decode(event, *process->python->layout, ProcessMemory(process->readable_tid));
  if (process->code.add(event.head->key, std::move(code))) {
    ++process->python->addresses.generation;
    hooks_.install(process->instance, process->python->addresses);
  }
}

void ProcessTable::on(const ExecBegun& event) {
  if (TrackedProcess* process = find_pid(event.pid)) process->next_program.emplace();
}

void ProcessTable::on(const MappingAdded& event) {
  TrackedProcess* process = find_pid(event.pid);
  if (!process) return;
  if (process->next_program && process->next_program->size() < kMostUninspected) {
    process->next_program->push_back(event.mapping);
  } else {
    add_mapping(*process, event.mapping);
  }
}

void ProcessTable::on(const MappingsLost& /*event*/) {
  for (auto& [instance, process] : processes_) {
    process.next_program.reset();
    if (!process.python || keep_mappings_) request_full_inspection(process);
  }
}

void ProcessTable::add_mapping(TrackedProcess& process, const Mapping& mapping) {
  if (process.address_space.mappings().size() >= kMostMappingsKept) {
    process.address_space.clear();
    request_full_inspection(process);
  }
  if (keep_mappings_) process.address_space.add(mapping);
  // A host program can unload libpython, and load it again somewhere else.
  if (!mapping.inode || (process.python && !is_same_file(mapping, process.python->mapping))) return;
  if (!process.executable && !process.being_inspected && !process.needs_full_inspection) process.executable = mapping;
  process.maps_known_python |= python_files_.contains({mapping.device, mapping.inode});
  if (process.uninspected.size() == kMostUninspected) return request_full_inspection(process);
  process.uninspected.push_back(mapping);
  to_inspect_.insert(process.instance);
}

void ProcessTable::request_full_inspection(TrackedProcess& process) {
  process.needs_full_inspection = true;
  to_inspect_.insert(process.instance);
}

void ProcessTable::inspect() {
  for (Inspection& result : inspector_.take_results()) apply(std::move(result));

  std::vector<InspectionRequest> requests;
  absl::erase_if(to_inspect_, [&](Instance instance) {
    TrackedProcess& process = processes_.at(instance);
    if (process.being_inspected) return false;
    process.being_inspected = true;
    requests.push_back({instance, process.readable_tid, process.executable, std::exchange(process.uninspected, {})});
    if (std::exchange(process.needs_full_inspection, false)) requests.back().mappings.reset();
    return true;
  });
  // Newest first: the older ones have run unsampled for longer, so a little more matters less.
  std::ranges::sort(requests, std::greater(), &InspectionRequest::instance);
  inspector_.submit(std::move(requests));
}

void ProcessTable::apply(Inspection result) {
  if (result.runtime) python_files_.insert({result.runtime->mapping.device, result.runtime->mapping.inode});
  TrackedProcess* process = find(result.instance);
  if (!process) return apply_after_the_end(result);
  process->being_inspected = false;
  if (result.mappings && !result.mappings->empty()) {
    if (!process->executable) process->executable = result.mappings->front();
    for (const Mapping& mapping : keep_mappings_ ? *result.mappings : std::vector<Mapping>()) {
      process->address_space.add(mapping);
    }
  }
  if (result.runtime) {
    process->labels = std::move(result.labels);
    start_sampling(*process, std::move(*result.runtime), false);
  } else if (!result.problem.empty() && !process->python && !std::exchange(process->refused, true)) {
    hooks_.skipped(*process, result.problem);
  }
}

void ProcessTable::start_sampling(TrackedProcess& process, PythonRuntime runtime, bool kernel_has_copy) {
  const bool is_new = !process.python;
  if (!is_new) runtime.addresses.generation = process.python->addresses.generation + 1;
  if (!kernel_has_copy && !hooks_.install(process.instance, runtime.addresses)) {
    process.refused = true;
    return hooks_.skipped(process, "the kernel's table of Python processes is full");
  }
  process.python = std::move(runtime);
  if (!is_new) return;
  process.uninspected.clear();
  ++python_processes_seen_;
  hooks_.recognised(process);
}

}  // namespace pybpfprof
