#pragma once

#include <compare>

#include "profile/profile.h"

// What every thread and task was doing at one time. Frame ids belong to Dump::profile.
namespace pybpfprof {

struct DumpedVariable {
  std::string name;
  std::string value;
  bool is_argument = false;

  auto operator<=>(const DumpedVariable&) const = default;
};

struct DumpedFrame {
  FrameId frame{};
  std::vector<DumpedVariable> variables;

  auto operator<=>(const DumpedFrame&) const = default;
};

struct DumpedThread {
  int tid = 0;
  std::string name;
  State state = State::unknown;  // Unknown for one that was never seen.
  bool holds_gil = false;
};

// Threads with the same frames and the same variables.
struct ThreadGroup {
  std::vector<DumpedThread> threads;
  std::vector<DumpedFrame> frames;  // Outermost first.
  bool kept_running = false;        // So the variables that were asked for could not be read.
};

// Tasks with the same frames and the same tasks below them.
struct TaskGroup {
  std::vector<std::string> names;  // One for each task.
  bool is_running = false;
  std::vector<FrameId> frames;      // Outermost first.
  std::vector<TaskGroup> children;  // Those of all these tasks together.
};

struct DumpedProcess {
  ProcessId id{};
  bool has_gil = true;  // False for a free-threaded build, where `holds_gil` means attached.
  std::vector<ThreadGroup> threads;
  std::vector<TaskGroup> tasks;
  size_t tasks_changed = 0;  // While they were read, so they are missing.
};

struct Dump {
  Profile profile;  // Also has the notes and the processes that were skipped.
  std::vector<DumpedProcess> processes;
  bool has_locals = false;
  bool has_tasks = false;
};

}  // namespace pybpfprof
