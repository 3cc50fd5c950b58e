#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "base/unique_fd.h"

namespace pybpfprof {

// A command in a child process, which waits for start() so that it can be watched from its first instruction.
// It runs as the user who ran sudo, with none of our capabilities or descriptors. It is never sent a signal.
class LaunchedCommand {
 public:
  // `output` replaces its standard output and error, unless it is -1. Call this before any thread exists.
  LaunchedCommand(const std::vector<std::string>& command, int output, const sigset_t& signal_mask);
  LaunchedCommand(const LaunchedCommand&) = delete;
  LaunchedCommand& operator=(const LaunchedCommand&) = delete;
  ~LaunchedCommand();

  int pid() const { return pid_; }

  // Throws Error if the program cannot be run.
  void start();

  // Collects the command, and its orphaned descendants, as far as they have ended.
  void reap();

  // 128+N for signal N. Empty while it runs.
  std::optional<int> status() const { return status_; }

  // Of everything that has been collected.
  Duration cpu_time() const { return cpu_time_; }

 private:
  std::string program_;
  int pid_ = -1;
  UniqueFd channel_;  // Carries the start signal, then the errno of a failed exec. Closed once it has started.
  std::optional<int> status_;
  Duration cpu_time_{};
};

}  // namespace pybpfprof
