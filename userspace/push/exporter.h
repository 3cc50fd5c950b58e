#pragma once

#include <deque>
#include <list>

#include "os/output_file.h"
#include "push/agent_stats.h"
#include "push/sender.h"
#include "push/window_folder.h"

namespace pybpfprof {

struct ExportOptions {
  Origin origin;
  std::string folder;
  Retention retention;
  std::vector<Server> servers;
  SendOptions send;
  uint64_t request_bytes = kDefaultRequestBytes;
  std::string stats_file;
};

// Takes closed windows off the sampling thread. One thread encodes and stores them, and one for each server sends them.
class Exporter {
 public:
  // Checks all that can be checked without a server. Throws Error.
  explicit Exporter(ExportOptions options);
  ~Exporter();

  // Starts the threads. Apart from the constructor, so that a command is launched from a single thread.
  void start();

  // Waits for neither disk nor network.
  void submit(Profile window);

  // Stores what was submitted, and gives the servers until `deadline`.
  void finish(TimePoint deadline);

 private:
  void run();
  std::optional<Profile> next_window();
  void export_window(Profile& window);
  void store(Profile& window);
  void write_stats();
  void stop_encoding();

  const ExportOptions options_;
  std::optional<WindowFolder> folder_;
  std::list<Sender> senders_;
  std::optional<OutputFile> stats_file_;

  // The encoding thread's, while that runs.
  AgentStats stats_;
  std::chrono::system_clock::time_point last_end_;

  std::mutex mutex_;  // Guards what follows.
  std::condition_variable changed_;
  std::deque<Profile> waiting_;
  RecordingInfo overtaken_;  // The counts of windows that found no room in waiting_.
  bool finishing_ = false;

  std::thread thread_;
};

}  // namespace pybpfprof
