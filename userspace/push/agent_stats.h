#pragma once

#include <map>
#include <set>
#include <string>

#include "profile/profile.h"
#include "push/sender.h"

namespace pybpfprof {

// Totals since the agent started. Taken = samples + lost, but for waiting tasks, which are not among those taken.
struct AgentStats {
  int64_t windows = 0;
  int64_t windows_not_stored = 0;
  int64_t samples = 0;
  int64_t samples_taken = 0;
  std::map<std::string, int64_t> lost;      // By reason.
  std::map<std::string, int64_t> degraded;  // By reason.
  std::map<std::string, DeliveryCounts> servers;

  // Both log what an operator should know.
  void note_window(const Profile& window);
  void note_losses(const RecordingInfo& info);  // With the samples taken.

  std::string json() const;

 private:
  void note_lost(const std::string& reason, int64_t count);
  void log_once(const std::string& subject, std::string_view text);

  std::set<std::string> logged_;
};

}  // namespace pybpfprof
