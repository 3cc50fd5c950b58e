#include "resolve/native_merge.h"

#include <algorithm>

namespace pybpfprof {
namespace {

bool is_eval_loop(const NativeFrame& frame) { return frame.site && frame.function()->is_eval_loop; }

bool is_in_c_library(const NativeFrame& frame) { return frame.site && frame.region->binary->is_c_library(); }

// The caller of the eval function keeps the frame object in a register, which the eval function saves first of all.
bool has_saved(const NativeFrame& frame, uint64_t value, const CapturedStack& stack) {
  if (!frame.site->rule) return false;
  return std::ranges::any_of(frame.site->rule->saved, [&](const UnwindRule::Slot& slot) {
    return stack.word_at(frame.stack_end + slot.offset) == value;
  });
}

}  // namespace

std::span<const MergeStep> FrameMerger::merge(const PythonStack& python, std::span<const NativeFrame> native,
                                              UnwindEnd end, const CapturedStack& stack) {
  native_ = native;
  steps_.clear();
  places_.assign(python.calls.size(), kNowhere);
  place_calls(python, end, stack);

  size_t next_python = 0, next_native = 0;
  const auto add_python = [&](size_t to) {
    while (next_python < to) steps_.push_back({MergeStep::Kind::python, next_python++});
  };
  const auto add_call = [&](size_t place, size_t frames_end) {
    // A frame that a guessed rule has stretched over the eval function's was called by it.
    const bool is_eval_frame = native[place].site && native[place].site->rule;
    add_native(next_native, is_eval_frame ? place : place + 1, false);
    add_python(frames_end);
    if (is_eval_frame && shows_plumbing_) steps_.push_back({MergeStep::Kind::native, place});
    next_native = place + 1;
  };
  for (size_t call = 0; call < places_.size(); ++call) {
    if (places_[call] != kNowhere) add_call(places_[call], python.calls[call].frames_end);
  }

  // A Python stack that is cut short ends in a marker, which stands for the native frames beyond it too.
  const size_t accounted_for = python.calls.empty() ? 0 : python.calls.back().frames_end;
  if (next_python == accounted_for && next_python < python.frame_count) {
    if (const size_t place = next_eval_loop(next_native); place != kNowhere) {
      add_native(next_native, place, false);
      add_python(python.frame_count);
      return steps_;
    }
  }

  const bool is_whole = end == UnwindEnd::root && next_python >= accounted_for;
  add_native(next_native, native.size(), is_whole && python.frame_count != 0);
  if (!is_whole) steps_.push_back({MergeStep::Kind::gap});
  add_python(python.frame_count);
  return steps_;
}

void FrameMerger::place_calls(const PythonStack& python, UnwindEnd end, const CapturedStack& stack) {
  if (!python.has_call_for_each_frame) return place_by_address(python);
  eval_loops_.clear();
  for (size_t frame = next_eval_loop(0); frame != kNowhere; frame = next_eval_loop(frame + 1)) {
    eval_loops_.push_back(frame);
  }
  // The innermost call has no frame yet in its prologue, and none any more in its epilogue. There 3.10's addresses
  // are one call out of step, so counting from the root is better even than they are.
  const size_t surplus = eval_loops_.size() - places_.size();
  if (end == UnwindEnd::root && surplus <= 1) return place_by_order(surplus);
  if (!python.addresses_are_objects) return place_by_address(python);
  place_by_order(evidence_for_order(1, python, stack) > evidence_for_order(0, python, stack) ? 1 : 0);
}

void FrameMerger::place_by_address(const PythonStack& python) {
  size_t from = 0;
  for (size_t call = 0; call < places_.size(); ++call) {
    const uint64_t address = python.calls[call].address;
    size_t frame = from;
    while (frame < native_.size() && native_[frame].stack_end <= address) ++frame;
    if (frame == native_.size() || address < native_[frame].stack_start) continue;
    places_[call] = frame;
    from = frame + 1;
  }
}

// Pairs the calls with the eval function's native frames, but for the `skipped` innermost.
void FrameMerger::place_by_order(size_t skipped) {
  for (size_t call = 0; call < places_.size() && call + skipped < eval_loops_.size(); ++call) {
    places_[call] = eval_loops_[call + skipped];
  }
}

size_t FrameMerger::evidence_for_order(size_t skipped, const PythonStack& python, const CapturedStack& stack) const {
  size_t matches = 0;
  for (size_t call = 0; call < places_.size() && call + skipped < eval_loops_.size(); ++call) {
    matches += has_saved(native_[eval_loops_[call + skipped]], python.calls[call].address, stack);
  }
  return matches;
}

size_t FrameMerger::next_eval_loop(size_t from) const {
  const auto found = std::find_if(native_.begin() + from, native_.end(), is_eval_loop);
  return found != native_.end() ? found - native_.begin() : kNowhere;
}

void FrameMerger::add_native(size_t from, size_t to, bool is_above_python) {
  for (size_t index = from; index < to; ++index) {
    if (shows_plumbing_ || !is_plumbing(index, is_above_python)) steps_.push_back({MergeStep::Kind::native, index});
  }
}

bool FrameMerger::is_plumbing(size_t index, bool is_above_python) const {
  const NativeFrame& frame = native_[index];
  // Without what starts programs and threads, a stack has the same root as it has without --native.
  if (is_above_python && (index + 1 == native_.size() || is_in_c_library(frame))) return true;
  if (frame.site) return frame.function()->is_plumbing || (is_above_python && frame.function()->name == "main");
  return frame.is_generated_code() && is_generated_by_interpreter(index);
}

// The JIT's code is called by the eval function through one stub. A trampoline of "-X perf" calls the eval function.
bool FrameMerger::is_generated_by_interpreter(size_t index) const {
  if (index > 0 && is_eval_loop(native_[index - 1])) return true;
  size_t caller = index + 1;
  if (caller < native_.size() && native_[caller].is_generated_code()) ++caller;
  return caller < native_.size() && is_eval_loop(native_[caller]);
}

}  // namespace pybpfprof
