#pragma once

#include <memory>
#include <optional>

#include "base/time.h"
#include "profile/profile.h"
#include "recorder/record_options.h"

namespace pybpfprof {

class Resolver;

// One recording, from loading the BPF programs to the last sample. Used from one thread.
// While it exists, SIGINT, SIGTERM and SIGHUP end run_until() and not the program.
class Recorder {
 public:
  enum class Stop { deadline, targets_ended, signal, readable };

  // Sampling has begun, and a command has been launched, when this returns. Throws Error.
  explicit Recorder(const RecordOptions& options);
  ~Recorder();

  // Resolves samples until the deadline or another Stop. `readable` is an optional descriptor to watch as well.
  Stop run_until(TimePoint deadline, int readable = -1);

  // The current window, brought up to this moment.
  const Profile& profile();

  // Closes the current window and opens the next, with no gap and no overlap.
  Profile take_window();

  // Stops sampling and closes the last window.
  Profile finish();

  // For a dump, which looks at single samples.
  Resolver& resolver();

  // How many Python processes have been recognised so far.
  size_t python_processes_seen() const;

  // A launched command's exit status, 128+N for signal N. Empty if it still runs, or none was launched.
  std::optional<int> command_status() const;

  // The pid of a launched command that still runs. It is never sent a signal, so it can outlive the recording.
  std::optional<int> running_command() const;

 private:
  class Session;
  std::unique_ptr<Session> session_;
};

}  // namespace pybpfprof
