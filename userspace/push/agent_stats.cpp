#include "push/agent_stats.h"

#include <fmt/core.h>

#include <bit>
#include <nlohmann/json.hpp>

#include "os/own_usage.h"
#include "push/log.h"

namespace pybpfprof {

void AgentStats::note_window(const Profile& window) {
  const RecordingInfo& info = window.info;
  ++windows;
  samples += window.total_periods();
  note_losses(info);
  for (const auto& [reason, count] : info.degraded) degraded[reason] += count;
  for (const std::string& note : info.notes) log_once(note, note);
  for (const auto& [pid, name, reason] : info.skipped) {
    log_once(name + reason, fmt::format("not profiling pid {} ({}), nor others like it: {}", pid, name, reason));
  }
}

void AgentStats::note_losses(const RecordingInfo& info) {
  samples_taken += info.samples_taken;
  for (const auto& [reason, count] : info.lost) note_lost(reason, count);
}

void AgentStats::note_lost(const std::string& reason, int64_t count) {
  if (count == 0) return;
  // Short processes lose a few in every window, so a reason is logged only as its total doubles.
  const uint64_t before = std::exchange(lost[reason], lost[reason] + count);
  if (std::bit_width(before + count) > std::bit_width(before)) {
    log_line(fmt::format("{} samples lost so far: {}", lost[reason], reason));
  }
}

void AgentStats::log_once(const std::string& subject, std::string_view text) {
  constexpr size_t kMaxSubjects = 1000;
  if (logged_.size() < kMaxSubjects && logged_.insert(subject).second) log_line(text);
}

std::string AgentStats::json() const {
  const OwnUsage own = own_usage();
  nlohmann::ordered_json all{{"windows", windows},
                             {"windows_not_stored", windows_not_stored},
                             {"samples_taken", samples_taken},
                             {"samples_written", samples},
                             {"lost", lost},
                             {"degraded", degraded},
                             {"profiler",
                              {{"cpu_seconds", to_seconds(own.cpu_time)},
                               {"peak_resident_bytes", own.peak_resident_bytes},
                               {"bpf_bytes", own.bpf_bytes}}}};
  for (const auto& [name, counts] : servers) {
    all[name] = {{"sent", counts.sent},
                 {"queued", counts.queued},
                 {"dropped", counts.dropped},
                 {"failed_attempts", counts.failed_attempts}};
  }
  return all.dump(2) + "\n";
}

}  // namespace pybpfprof
