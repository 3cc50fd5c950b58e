#pragma once

#include <cstdint>
#include <functional>

// A target can keep a read of its memory or its files waiting for ever, with FUSE or userfaultfd. Only a fatal signal
// ends such a wait, so the call is made on a spare thread, which is left behind if it hangs.
namespace pybpfprof {

// What a call can hang on.
struct Subject {
  enum Kind : uint8_t { process, file, snapshot };
  Kind kind;
  uint64_t id;

  bool operator==(const Subject&) const = default;
};

// Runs `job` on the spare thread and waits for it, so that the calls in it cost no further change of thread.
// If one of them hangs, the job is begun again, and that call then fails at once. The first attempt ends by an
// exception whenever its call returns, so its destructors must touch nothing that is shared.
void run_watched(const std::function<void()>& job);

// Whether calls of this thread are failing because one has hung.
bool has_hung_calls();

namespace watchdog {
bool enter(Subject subject);
void leave();
}  // namespace watchdog

// What `call` returns. An empty value if it hangs for half a second, or an earlier one on this subject still does.
// It can outlive its caller, so it must capture by value.
template <typename Call>
auto unless_hung(Subject subject, const Call& call) {
  struct {
    Subject subject;
    const Call& call;
    decltype(call()) result{};
  } order{subject, call};
  run_watched([&order] {
    const Call own = order.call;
    if (!watchdog::enter(order.subject)) return;
    auto result = own();
    watchdog::leave();
    order.result = std::move(result);
  });
  return std::move(order.result);
}

}  // namespace pybpfprof
