#include "native/unwinder.h"

#include <algorithm>

#include "native/machine_code.h"

namespace pybpfprof {
namespace {

class StackWalk {
 public:
  StackWalk(const CapturedStack& stack, LoadedCode& code, std::span<const EvalCall> calls)
      : stack_(stack), code_(code), calls_(calls), registers_(stack.registers) {}

  UnwindEnd run(std::vector<NativeFrame>& frames) {
    frames.assign(1, frame_at(registers_[kProgramCounter]));
    while (frames.size() < kMostNativeFrames) {
      NativeFrame& callee = frames.back();
      ran_out_ = false;
      callee.stack_start = callee.stack_end = registers_[kStackPointer];
      const UnwindRule* rule = callee.site ? callee.site->rule : nullptr;
      if (rule && rule->is_root) return UnwindEnd::root;
      if (!(rule ? follow(*rule) : guess(callee))) {
        return ran_out_ && stack_.reached_limit ? UnwindEnd::limit : UnwindEnd::failure;
      }
      was_interrupted_ = rule && rule->is_signal_frame;
      const NativeFrame caller = frame_at(registers_[kProgramCounter] - (was_interrupted_ ? 0 : 1));
      if (!caller.region) return UnwindEnd::failure;
      if (!was_interrupted_) callee.stack_end = registers_[kStackPointer];
      frames.push_back(caller);
    }
    return UnwindEnd::limit;
  }

 private:
  NativeFrame frame_at(uint64_t address) {
    // Neighbouring frames are mostly in the same library.
    if (!region_ || address < region_->mapping.start || address >= region_->mapping.end) {
      region_ = code_.region_at(address);
    }
    Binary* binary = region_ ? region_->binary.get() : nullptr;
    return {region_, binary ? &binary->site_at(address - region_->load_bias) : nullptr, address};
  }

  std::optional<Registers> caller_by(const UnwindRule& rule) {
    Registers caller = registers_;
    const auto outcome = rule.apply(caller, stack_);
    ran_out_ |= outcome == UnwindRule::Outcome::beyond_bytes;
    if (outcome != UnwindRule::Outcome::done) return std::nullopt;
    // Callers lie higher on the stack. Only a frame that has made no call can take no room.
    const uint64_t lowest = registers_[kStackPointer] + (was_interrupted_ ? 0 : 1);
    return rule.is_signal_frame || caller[kStackPointer] >= lowest ? std::optional(caller) : std::nullopt;
  }

  bool follow(const UnwindRule& rule) {
    const auto caller = caller_by(rule);
    if (caller) registers_ = *caller;
    return caller.has_value();
  }

  bool guess(const NativeFrame& callee) {
    static const UnwindRule kFramePointerRule = frame_pointer_rule(), kEntryRule = rule_at_entry();
    if (callee.site) {
      for (const UnwindRule& rule : callee.site->guesses) {
        if (follow_if_confirmed(rule)) return true;
      }
    }
    if (callee.is_generated_code() && leave_interpreter_stub()) return true;
    return follow_if_confirmed(kFramePointerRule) || (was_interrupted_ && follow_if_confirmed(kEntryRule));
  }

  // The JIT's code is called by the eval function. A trampoline of "-X perf" has a frame of two words.
  bool leave_interpreter_stub() {
    static const std::vector<UnwindRule> kRules = rules_for_interpreter_stubs();
    for (const UnwindRule& rule : kRules) {
      auto caller = caller_by(rule);
      const NativeFrame frame = caller ? frame_at((*caller)[kProgramCounter] - 1) : NativeFrame();
      if (!frame.site || !frame.site->rule || !is_return_site(frame)) continue;
      if (!frame.region->binary->is_interpreter()) return false;  // Someone else's generated code, such as Numba's.
      const NativeFunction& function = *frame.function();
      const bool calls_trampolines = function.name.empty() || function.name == "py_trampoline_evaluator";
      if (function.is_eval_loop ? recover_eval_call(*frame.site->rule, *caller)
                                : calls_trampolines && rule.cfa_offset == 16) {
        registers_ = *caller;
        return true;
      }
    }
    return false;
  }

  // If the eval function has a frame pointer, the JIT's code has either kept it or pushed it.
  bool recover_eval_call(const UnwindRule& rule, Registers& eval) {
    for (uint64_t slot = eval[kStackPointer]; !is_live_eval_call(rule, eval);) {
      slot -= sizeof(uint64_t);
      if (rule.cfa_register != kFramePointer || slot < registers_[kStackPointer]) return false;
      eval[kFramePointer] = stack_.word_at(slot).value_or(0);
    }
    return true;
  }

  // Calls that have returned leave their return addresses behind too.
  bool is_live_eval_call(const UnwindRule& rule, const Registers& eval) {
    Registers caller = eval;
    if (rule.apply(caller, stack_) != UnwindRule::Outcome::done) return false;
    const auto is_inside = [&](const EvalCall& call) {
      return call.address >= eval[kStackPointer] && call.address < caller[kStackPointer];
    };
    if (std::ranges::count_if(calls_, is_inside) != 1) return false;
    const NativeFrame frame = frame_at(caller[kProgramCounter] - 1);
    return frame.site ? is_return_site(frame) : frame.is_generated_code();
  }

  static bool is_return_site(const NativeFrame& frame) {
    CodeSite& site = *frame.site;
    if (!site.is_call) site.is_call = follows_call(frame.region->binary->file(), site.address + 1);
    return *site.is_call || (site.rule && site.rule->is_signal_frame);
  }

  bool follow_if_confirmed(const UnwindRule& rule) {
    const auto caller = caller_by(rule);
    if (!caller) return false;
    const NativeFrame frame = frame_at((*caller)[kProgramCounter] - 1);
    // Generated code cannot be read, so only a chain of frame pointers may lead into it.
    if (!(frame.site ? is_return_site(frame) : frame.region && rule.cfa_register == kFramePointer)) return false;
    registers_ = *caller;
    return true;
  }

  const CapturedStack& stack_;
  LoadedCode& code_;
  std::span<const EvalCall> calls_;
  Registers registers_;
  const CodeRegion* region_ = nullptr;
  bool was_interrupted_ = true;
  bool ran_out_ = false;
};

}  // namespace

UnwindEnd unwind(const CapturedStack& stack, LoadedCode& code, std::vector<NativeFrame>& frames,
                 std::span<const EvalCall> calls) {
  return StackWalk(stack, code, calls).run(frames);
}

}  // namespace pybpfprof
