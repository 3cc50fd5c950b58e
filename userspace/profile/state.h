#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace pybpfprof {

// What a thread was doing when it was sampled.
enum class State : uint8_t {
  unknown,     // From a file that does not tell.
  cpu,         // On a CPU, holding the GIL (attached, on a free-threaded build).
  cpu_no_gil,  // On a CPU, in native code that released it.
  run_queue,
  gil_wait,
  sleep,
  lock,
  network,
  file,
  poll,  // select, poll or epoll, which wait for any kind of descriptor.
  child,
  stopped,
  blocked,  // In a way that is none of the above.
  task,     // Not a thread's time: a suspended asyncio task's.
};
constexpr size_t kStateCount = static_cast<size_t>(State::task) + 1;

// The label's value, and the text of the closing marker frame.
std::string_view name_of(State state);
std::optional<State> state_named(std::string_view name);

inline bool is_on_cpu(State state) { return state == State::cpu || state == State::cpu_no_gil; }

}  // namespace pybpfprof
