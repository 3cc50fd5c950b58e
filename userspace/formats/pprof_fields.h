#pragma once

#include <cstdint>
#include <string_view>

// The field numbers of profile.proto. Those from 2000 on are ours; other readers skip them.
namespace pybpfprof::pprof {

struct ProfileField {
  enum : uint32_t {
    sample_type = 1,
    sample = 2,
    mapping = 3,
    location = 4,
    function = 5,
    string_table = 6,
    time_nanos = 9,
    duration_nanos = 10,
    period_type = 11,
    period = 12,
    default_sample_type = 14,
    info = 2000,
    source = 2001,    // A PairField with a name and a text.
    timeline = 2002,  // Packed sint64, three for each span: its sample's index, start less the last start, length.
  };
};
struct ValueTypeField {
  enum : uint32_t { type = 1, unit = 2 };
};
struct SampleField {
  enum : uint32_t { location_id = 1, value = 2, label = 3 };
};
struct LabelField {
  enum : uint32_t { key = 1, str = 2, num = 3 };
};
struct MappingField {
  enum : uint32_t {
    id = 1,
    memory_start = 2,
    memory_limit = 3,
    file_offset = 4,
    filename = 5,
    build_id = 6,
    has_functions = 7
  };
};
struct LocationField {
  enum : uint32_t { id = 1, mapping_id = 2, address = 3, line = 4, kind = 2000 };
};
struct LineField {
  enum : uint32_t { function_id = 1, line = 2 };
};
struct FunctionField {
  enum : uint32_t { id = 1, name = 2, system_name = 3, filename = 4, start_line = 5 };
};
struct InfoField {
  enum : uint32_t { mode = 1, target, exact_cpu_nanos, samples_taken, lost, degraded, skipped, note, blocked_loop };
};
struct BlockedLoopField {
  enum : uint32_t { count = 1, total_nanos, longest_nanos, state, thread, frame, own_frame };
};
struct PairField {
  enum : uint32_t { name = 1, number, text };
};

// Sample types.
constexpr std::string_view kTasks = "tasks";
constexpr std::string_view kGilBlame = "gil_blame";

// Labels.
constexpr std::string_view kPid = "pid";
constexpr std::string_view kProcessStart = "process_start";
constexpr std::string_view kProcess = "process";
constexpr std::string_view kPython = "python";
constexpr std::string_view kContainer = "container";
constexpr std::string_view kPod = "pod";
constexpr std::string_view kService = "service";
constexpr std::string_view kTid = "tid";
constexpr std::string_view kThread = "thread";
constexpr std::string_view kState = "state";

}  // namespace pybpfprof::pprof
