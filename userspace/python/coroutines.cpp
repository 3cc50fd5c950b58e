#include "python/coroutines.h"

#include <algorithm>
#include <array>

namespace pybpfprof {
namespace {

// Each holds what it drives in its first slot.
constexpr std::array<std::string_view, 4> kAwaitWrappers{"coroutine_wrapper", "async_generator_asend",
                                                         "async_generator_athrow", "anext_awaitable"};

bool has_frame(const PythonType& type) {
  return type.is("coroutine") || type.is("generator") || type.is("async_generator");
}

bool is_await_wrapper(const PythonType& type) {
  return std::ranges::any_of(kAwaitWrappers, [&](std::string_view name) { return type.is(name); });
}

// A frame that stopped at a plain `yield` has something else on its stack, such as the iterator of a loop.
bool is_delegating(const ObjectReader& objects, Address frame, int state) {
  const OffsetTable& offsets = objects.offsets();
  if (offsets.has("FRAME_SUSPENDED_YIELD_FROM"))
    return state >= static_cast<int>(offsets["FRAME_SUSPENDED_YIELD_FROM"]);
  // Before 3.13 the argument of the RESUME that follows tells: 2 after `yield from`, 3 after `await`.
  const Address next_argument = objects.member(frame, "_PyInterpreterFrame.prev_instr") + 3;
  return state == static_cast<int>(offsets["FRAME_SUSPENDED"]) &&
         objects.constants().read_value<uint8_t>(next_argument) >= 2;
}

Address awaited_by_frame(const ObjectReader& objects, Address frame) {
  const OffsetTable& offsets = objects.offsets();
  const Address top = offsets.has("_PyInterpreterFrame.stackpointer")
                          ? objects.member(frame, "_PyInterpreterFrame.stackpointer")
                          : frame + offsets["_PyInterpreterFrame.localsplus"] +
                                objects.member<uint32_t>(frame, "_PyInterpreterFrame.stacktop") * sizeof(Address);
  // 3.15, which brought this state, keeps an index above each iterator.
  const size_t depth = offsets.has("FRAME_SUSPENDED_YIELD_FROM_LOCKED") ? 2 : 1;
  return objects.reference_at(top - depth * sizeof(Address));
}

}  // namespace

AwaitChain read_await_chain(const ObjectReader& objects, Address coroutine) {
  const int executing = static_cast<int>(objects.offsets()["FRAME_EXECUTING"]);
  AwaitChain chain{AwaitChain::suspended};
  Address object = coroutine;
  for (size_t step = 0; object; ++step) {
    if (chain.frames.size() == kLongestAwaitChain || step == 3 * kLongestAwaitChain) {
      chain.is_truncated = true;
      break;
    }
    const PythonType& type = objects.type_of(object);
    if (is_await_wrapper(type)) {
      object = objects.slot(object, 0);
      continue;
    }
    if (!has_frame(type)) {
      if (step == 0) chain.foreign_type = type.name;
      break;
    }
    // The states are in the order of a frame's life.
    const int state =
        objects.member<int8_t>(object, "PyGenObject.gi_frame_state");  // NOLINT(bugprone-signed-char-misuse)
    if (state == executing) return {AwaitChain::running};
    if (state > executing) break;
    const Address frame = object + objects.offsets()["PyGenObject.gi_iframe"];
    chain.frames.push_back(read_frame(objects, frame));
    object = is_delegating(objects, frame, state) ? awaited_by_frame(objects, frame) : 0;
  }
  if (chain.frames.empty() && chain.foreign_type.empty()) chain.status = AwaitChain::finished;
  return chain;
}

}  // namespace pybpfprof
