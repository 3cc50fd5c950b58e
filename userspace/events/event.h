#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <variant>

#include "base/mapping.h"
#include "base/time.h"
#include "bpf/wire.h"

// What the kernel side reports. Pointers and spans lead into the ring, and last while the event is being handled.
namespace pybpfprof {

enum class Instance : uint64_t {};

inline Instance instance_of(const event_header& header) { return static_cast<Instance>(header.instance); }
inline TimePoint time_of(const event_header& header) { return TimePoint(Duration(header.time)); }

struct ThreadExit {
  event_header header;
};

// Carries nothing: it wakes user space, so that the mappings before it are seen soon.
struct NewCodePages {};

struct CodeEvent {
  const code_event* head;
  std::span<const std::byte> parts;
};

struct SampleEvent {
  const sample_event* head;
  std::span<const frame_record> frames;  // Innermost first.
  const native_part* native = nullptr;   // With --native or --kernel.
  std::span<const std::byte> stack_bytes;
  std::span<const __u64> kernel_addresses;  // Innermost first.
};

// These come from perf's rings, and name a bare pid. They are put in order with the others by their times.
struct MappingAdded {
  int pid = 0;
  Mapping mapping;
};
struct ExecBegun {  // The new program's first mappings come between this and its process_event.
  int pid = 0;
};
struct MappingsLost {};
struct TimerThrottled {  // The kernel held a CPU's timer back, from a sample of this process on.
  int pid = 0;
  Duration length{};
};

using Event = std::variant<SampleEvent, wait_event, CodeEvent, process_event, exit_event, ThreadExit, NewCodePages,
                           MappingAdded, ExecBegun, MappingsLost, TimerThrottled>;

// Empty if the record is of no known kind, or shorter than it says. It must be aligned to 8 bytes.
std::optional<Event> parse_event(std::span<const std::byte> record);

// A task's name, as valid UTF-8.
std::string task_name(const char (&name)[NAME_SIZE]);

}  // namespace pybpfprof
