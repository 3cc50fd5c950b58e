#pragma once

#include <span>
#include <vector>

#include "native/unwinder.h"

namespace pybpfprof {

// Innermost first.
struct PythonStack {
  size_t frame_count = 0;  // More than the calls account for if the stack is cut short.
  std::span<const EvalCall> calls;
  bool has_call_for_each_frame = false;  // Through 3.10.
  bool addresses_are_objects = false;    // Through 3.9.
};

struct MergeStep {
  enum class Kind { python, native, gap } kind;
  size_t index = 0;  // Of the Python or the native frame.

  bool operator==(const MergeStep&) const = default;
};

// Puts Python and native frames into call order. Every Python frame is kept, whatever happened to the unwinding.
class FrameMerger {
 public:
  explicit FrameMerger(bool shows_plumbing) : shows_plumbing_(shows_plumbing) {}

  // Innermost first. Lasts until the next call.
  std::span<const MergeStep> merge(const PythonStack& python, std::span<const NativeFrame> native, UnwindEnd end,
                                   const CapturedStack& stack);

 private:
  static constexpr size_t kNowhere = SIZE_MAX;

  void place_calls(const PythonStack& python, UnwindEnd end, const CapturedStack& stack);
  void place_by_address(const PythonStack& python);
  void place_by_order(size_t skipped);
  size_t evidence_for_order(size_t skipped, const PythonStack& python, const CapturedStack& stack) const;
  size_t next_eval_loop(size_t from) const;
  void add_native(size_t from, size_t to, bool is_above_python);
  bool is_plumbing(size_t index, bool is_above_python) const;
  bool is_generated_by_interpreter(size_t index) const;

  bool shows_plumbing_;
  std::span<const NativeFrame> native_;
  std::vector<size_t> places_;  // For each call, its native frame.
  std::vector<size_t> eval_loops_;
  std::vector<MergeStep> steps_;
};

}  // namespace pybpfprof
