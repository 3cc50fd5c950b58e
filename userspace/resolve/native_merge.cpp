#include "resolve/native_merge.h"

#include <algorithm>

namespace pybpfprof {
namespace {

bool is_eval_loop(const NativeFrame& frame) { return frame.site && frame.function()->is_eval_loop; }

bool is_generated_code(const NativeFrame& frame) {
  return frame.region && !frame.site && frame.region->mapping.inode == 0;
}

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
  python.addresses_are_objects ? place_by_order(python, end, stack) : place_by_address(python);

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

// Each frame object has a native frame of its own. The innermost native one can be without, in its prologue or
// epilogue.
void FrameMerger::place_by_order(const PythonStack& python, UnwindEnd end, const CapturedStack& stack) {
  eval_loops_.clear();
  for (size_t frame = next_eval_loop(0); frame != kNowhere; frame = next_eval_loop(frame + 1)) {
    eval_loops_.push_back(frame);
  }
  const auto pairs_after = [&](size_t skipped) {
    return std::min(places_.size(), eval_loops_.size() - std::min(skipped, eval_loops_.size()));
  };
  const auto evidence_for = [&](size_t skipped) {
    size_t matches = 0;
    for (size_t call = 0; call < pairs_after(skipped); ++call) {
      matches += has_saved(native_[eval_loops_[call + skipped]], python.calls[call].address, stack);
    }
    return matches;
  };
  const bool counts_agree = end == UnwindEnd::root && eval_loops_.size() == places_.size();
  const bool has_one_more = end == UnwindEnd::root && eval_loops_.size() == places_.size() + 1;
  const size_t skipped = has_one_more || (!counts_agree && evidence_for(1) > evidence_for(0));
  for (size_t call = 0; call < pairs_after(skipped); ++call) places_[call] = eval_loops_[call + skipped];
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
  // CPython's own generated code: the JIT's, and the trampolines of "-X perf".
  return is_generated_code(frame) && ((index > 0 && is_eval_loop(native_[index - 1])) ||
                                      (index + 1 < native_.size() && is_eval_loop(native_[index + 1])));
}

}  // namespace pybpfprof
