#pragma once

#include <string>
#include <vector>

#include "profile/recording_info.h"

namespace pybpfprof {

// What to profile. Exactly one kind is set; cgroups and containers count as one.
struct Target {
  std::vector<std::string> command;
  std::vector<int> pids;
  bool subprocesses = false;
  bool all_python = false;
  std::vector<std::string> cgroups;
  std::vector<std::string> containers;

  bool is_wide() const { return command.empty() && pids.empty(); }
};

constexpr int kFocusedRate = 997;
constexpr int kWideRate = 97;

struct RecordOptions {
  Target target;
  Mode mode = Mode::cpu;
  int rate = kFocusedRate;
  bool native = false;
  bool native_all = false;  // With `native`: show the interpreter's plumbing too.
  bool kernel = false;
  bool tasks = false;
  bool no_idle = false;
  bool one_look = false;    // Only each thread's first stack is right. Starts sooner, without the scheduler's programs.
  bool timeline = false;    // Fill Profile::timeline.
  bool sources = false;     // Fill Profile::sources at finish(). Not for a recording in windows.
  int command_output = -1;  // Where a launched command's standard output and error go; -1 leaves them ours.
};

}  // namespace pybpfprof
