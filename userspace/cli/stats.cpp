#include "cli/stats.h"

#include <nlohmann/json.hpp>

#include "analysis/measure.h"
#include "os/own_usage.h"

namespace pybpfprof {

std::string stats_json(const Profile& profile, size_t python_processes, Duration startup) {
  using nlohmann::json;
  const RecordingInfo& info = profile.info;
  json processes = json::array();
  for (const Process& process : profile.processes()) {
    if (process.pid == 0) continue;
    processes.push_back({{"pid", process.pid},
                         {"name", profile[process.name]},
                         {"python", profile[process.python_version]},
                         {"container", profile[process.container]},
                         {"pod", profile[process.pod]}});
  }
  json skipped = json::array();
  for (const auto& [pid, name, reason] : info.skipped)
    skipped.push_back({{"pid", pid}, {"name", name}, {"reason", reason}});

  json blocked_loops = json::array();
  for (const BlockedLoop& loop : info.blocked_loops) {
    blocked_loops.push_back({{"count", loop.count},
                             {"total_seconds", to_seconds(loop.total)},
                             {"longest_seconds", to_seconds(loop.longest)},
                             {"state", name_of(loop.state)},
                             {"thread", loop.thread},
                             {"frames", loop.frames}});
  }

  const OwnUsage own = own_usage();
  const json stats{
      {"mode", name_of(info.mode)},
      {"period_seconds", to_seconds(info.period)},
      {"duration_seconds", to_seconds(info.duration)},
      {"samples_taken", info.samples_taken},
      {"samples_written", total_of(profile, Measure::threads)},
      {"lost", info.lost},
      {"degraded", info.degraded},
      {"processes_seen", python_processes},
      {"processes", processes},
      {"skipped", skipped},
      {"notes", info.notes},
      {"tasks",
       {{"periods", total_of(profile, Measure::tasks)},
        {"chains_read", info.task_chains_read},
        {"chains_changed", info.task_chains_changed},
        {"blocked_loops", blocked_loops}}},
      {"profiler",
       {{"startup_seconds", to_seconds(startup)},
        {"cpu_seconds", to_seconds(own.cpu_time)},
        {"peak_resident_bytes", own.peak_resident_bytes},
        {"bpf_bytes", own.bpf_bytes}}},
  };
  return stats.dump(2) + "\n";
}

}  // namespace pybpfprof
