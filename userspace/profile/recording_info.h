#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace pybpfprof {

enum class Mode : uint8_t { cpu, wall, off_cpu, gil };

// The words of --mode.
std::string_view name_of(Mode mode);
std::optional<Mode> mode_named(std::string_view name);

// Whether the mode records threads that are not running.
inline bool records_waits(Mode mode) { return mode == Mode::wall || mode == Mode::off_cpu; }

struct SkippedProcess {
  int pid = 0;
  std::string name;
  std::string reason;
};

// What was recorded, and what was lost.
struct RecordingInfo {
  Mode mode = Mode::cpu;
  Duration period{};  // Zero where a file does not tell, as folded stacks do not.
  std::chrono::system_clock::time_point start;
  Duration duration{};
  std::string target;  // For people: "pid 12", "all Python". Never a command's arguments, which may hold secrets.
  std::optional<Duration> exact_cpu_time;  // Of a launched command and its descendants, as the kernel counts it.

  // Counted in periods. Taken = in the profile + lost.
  uint64_t samples_taken = 0;
  std::map<std::string, uint64_t> lost;      // By reason. These are not in the profile.
  std::map<std::string, uint64_t> degraded;  // By reason. These are in it, with a marker frame.

  std::vector<SkippedProcess> skipped;
  std::vector<std::string> notes;  // What this recording cannot tell, and why.
};

}  // namespace pybpfprof
