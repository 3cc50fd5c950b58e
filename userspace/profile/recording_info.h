#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "profile/state.h"

namespace pybpfprof {

enum class Mode : uint8_t { cpu, wall, off_cpu, gil };

// The words of --mode.
std::string_view name_of(Mode mode);
std::optional<Mode> mode_named(std::string_view name);

// What pprof and OTLP call the mode's time.
inline std::string_view sample_type_of(Mode mode) { return mode == Mode::off_cpu ? "off_cpu" : name_of(mode); }

// Whether the mode records threads that are not running.
inline bool records_waits(Mode mode) { return mode == Mode::wall || mode == Mode::off_cpu; }

struct SkippedProcess {
  int pid = 0;
  std::string name;
  std::string reason;
};

// asyncio's own limit for a slow callback.
constexpr Duration kLongestCallback = std::chrono::milliseconds(100);

// Callbacks that kept an event loop from running for longer than that, all in the same functions.
struct BlockedLoop {
  static constexpr size_t kMostKept = 1000;
  static constexpr size_t kMostFrames = 128;  // The innermost.

  // Counts `other`'s callbacks too.
  void add(const BlockedLoop& other);

  uint64_t count = 0;
  Duration total{};
  Duration longest{};  // The rest describes this one.
  State state = State::unknown;
  std::string thread;
  std::vector<std::string> frames;  // Outermost first.
  std::optional<size_t> own_frame;  // The innermost that is not a library's.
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

  // With --tasks. Chains of awaits are not among the samples taken.
  uint64_t task_chains_read = 0;
  uint64_t task_chains_changed = 0;        // While they were read. Their time is a marker frame's.
  std::vector<BlockedLoop> blocked_loops;  // The worst first.
};

// For all reasons together.
uint64_t lost_samples(const RecordingInfo& info);

}  // namespace pybpfprof
