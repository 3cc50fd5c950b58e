#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace pybpfprof {

// One function, however its lines and its file's folder differ from run to run.
struct MatchedFunction {
  FrameKind kind = FrameKind::marker;
  std::string name;
  std::string file;  // As the last run that has it spells it. A native function's is its library.
  int line = 0;      // Where it starts.
};

// A call path. Path 0 is the empty one, whose function is 0; a caller's index is below its callees'.
struct MatchedPath {
  uint32_t caller = 0;
  uint32_t function = 0;
};

// Times are in seconds, or in samples where the files do not tell their period.
struct MatchedRun {
  struct PathTime {
    uint32_t path;
    double time;
    bool on_cpu;
  };

  double total = 0;  // Exact where the recording allows it. In wall mode, elapsed time and not the threads' sum.
  double period = 0;
  std::vector<PathTime> times;
};

struct MatchedRuns {
  std::vector<MatchedFunction> functions{1};
  std::vector<MatchedPath> paths{1};
  std::vector<MatchedRun> runs;  // The base's, then the head's.
  size_t base_count = 0;

  size_t head_count() const { return runs.size() - base_count; }
};

// Stands for CPU time that the kernel counted and no sample shows: programs that are not Python, and lost samples.
inline constexpr std::string_view kUnsampledName = "[not sampled]";

struct MatchOptions {
  bool exact_totals = false;  // Every run has RecordingInfo::exact_cpu_time.
  bool native = true;         // Otherwise a native frame's time goes to its caller.
  bool kernel = true;
};

MatchedRuns match_runs(std::span<const Profile> base, std::span<const Profile> head, const MatchOptions& options);

}  // namespace pybpfprof
