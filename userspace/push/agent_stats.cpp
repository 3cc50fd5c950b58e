#include "push/agent_stats.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <nlohmann/json.hpp>

#include "push/log.h"

namespace pybpfprof {

void AgentStats::note_window(const Profile& window) {
  const RecordingInfo& info = window.info;
  ++windows;
  samples += window.total_periods();
  samples_taken += info.samples_taken;
  for (const auto& [reason, count] : info.lost) note_lost(reason, count);
  for (const auto& [reason, count] : info.degraded) degraded[reason] += count;
  for (const std::string& note : info.notes) log_once(note, note);
  for (const auto& [pid, name, reason] : info.skipped) {
    log_once(name + reason, fmt::format("not profiling pid {} ({}), nor others like it: {}", pid, name, reason));
  }
}

void AgentStats::note_lost(const std::string& reason, int64_t count) {
  if (count != 0) log_line(fmt::format("lost {} samples ({}, {} so far)", count, reason, lost[reason] += count));
}

void AgentStats::log_once(const std::string& subject, std::string_view text) {
  constexpr size_t kMaxSubjects = 1000;
  if (logged_.size() < kMaxSubjects && logged_.insert(subject).second) log_line(text);
}

std::string AgentStats::json() const {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const auto seconds = [](const timeval& time) { return time.tv_sec + time.tv_usec / 1e6; };
  nlohmann::ordered_json all{{"windows", windows},
                             {"windows_not_stored", windows_not_stored},
                             {"samples_taken", samples_taken},
                             {"samples", samples},
                             {"lost", lost},
                             {"degraded", degraded},
                             {"cpu_seconds", seconds(usage.ru_utime) + seconds(usage.ru_stime)},
                             {"peak_memory_bytes", usage.ru_maxrss * 1024}};
  for (const auto& [name, counts] : servers) {
    all[name] = {{"sent", counts.sent},
                 {"queued", counts.queued},
                 {"dropped", counts.dropped},
                 {"failed_attempts", counts.failed_attempts}};
  }
  return all.dump(2) + "\n";
}

}  // namespace pybpfprof
