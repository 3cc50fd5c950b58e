#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/address_space.h"
#include "native/loaded_code.h"
#include "profile/profile.h"
#include "python/interpreters.h"
#include "resolve/code_table.h"
#include "resolve/inspector.h"

namespace pybpfprof {

// A resolved stack, and what was wrong with it.
struct ResolvedStack {
  StackId id{};
  std::string_view flaw;  // A reason for RecordingInfo::degraded, or empty.
};

// A thread's last Python stack, root first. The next one mostly starts the same way.
struct RecentStack {
  struct Step {
    frame_record record;
    ResolvedStack stack;  // Up to and with this frame.
  };
  StackId root{};
  std::vector<Step> steps;
};

// Ids are those of the current window's profile.
struct TrackedThread {
  std::string name() const {
    return python_name.empty() ? task_name(*reinterpret_cast<const char(*)[NAME_SIZE]>(os_name.data())) : python_name;
  }

  std::optional<ThreadId> id;
  std::array<char, NAME_SIZE> os_name{};
  uint64_t ident = 0;  // As threading.get_ident() gives it.
  RecentStack recent;

  // What it last left a CPU with.
  ResolvedStack waiting;
  uint64_t waiting_switches = 0;
  bool waiting_is_idle = false;

  Duration timeline_end{};

  std::string python_name;
  TimePoint first_seen;
  bool name_is_settled = false;
  bool runs_loop = false;  // An asyncio loop. Known only with --tasks.
};

// One instance of a target process, Python or not.
struct TrackedProcess {
  Instance instance{};
  int pid = 0;
  int readable_tid = 0;  // For /proc and its memory. The pid, unless the first thread has ended.
  TimePoint start;
  std::string name;
  ProcessLabels labels;
  std::optional<PythonRuntime> python;  // Set once it is being sampled.
  AddressSpace address_space;           // Kept only on request.
  std::optional<LoadedCode> loaded_code;

  std::optional<Mapping> executable;
  std::vector<Mapping> uninspected;
  std::optional<std::vector<Mapping>> next_program;  // While an exec is under way.
  bool needs_full_inspection = false;
  bool being_inspected = false;
  bool maps_known_python = false;
  bool refused = false;

  CodeTable code;
  ModuleFinder threading{"threading"};
  ModuleFinder asyncio_tasks{"asyncio.tasks"};
  absl::flat_hash_map<int, TrackedThread> threads;
  std::optional<ProcessId> id;
};

}  // namespace pybpfprof
