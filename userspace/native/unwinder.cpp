#include "native/unwinder.h"

#include "native/machine_code.h"

namespace pybpfprof {
namespace {

class StackWalk {
 public:
  StackWalk(const CapturedStack& stack, LoadedCode& code) : stack_(stack), code_(code), registers_(stack.registers) {}

  UnwindEnd run(std::vector<NativeFrame>& frames) {
    frames.assign(1, frame_at(registers_[kProgramCounter]));
    while (frames.size() < kMostNativeFrames) {
      NativeFrame& callee = frames.back();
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
    return follow_if_confirmed(kFramePointerRule) || (was_interrupted_ && follow_if_confirmed(kEntryRule));
  }

  bool follow_if_confirmed(const UnwindRule& rule) {
    const auto caller = caller_by(rule);
    if (!caller) return false;
    const NativeFrame frame = frame_at((*caller)[kProgramCounter] - 1);
    if (!frame.region) return false;
    if (frame.site) {
      CodeSite& site = *frame.site;
      if (!site.is_call) site.is_call = follows_call(frame.region->binary->file(), site.address + 1);
      if (!*site.is_call && !(site.rule && site.rule->is_signal_frame)) return false;
    } else if (rule.cfa_register != kFramePointer) {
      return false;  // Generated code cannot be read, so only a chain of frame pointers may lead into it.
    }
    registers_ = *caller;
    ran_out_ = false;
    return true;
  }

  const CapturedStack& stack_;
  LoadedCode& code_;
  Registers registers_;
  const CodeRegion* region_ = nullptr;
  bool was_interrupted_ = true;
  bool ran_out_ = false;
};

}  // namespace

UnwindEnd unwind(const CapturedStack& stack, LoadedCode& code, std::vector<NativeFrame>& frames) {
  return StackWalk(stack, code).run(frames);
}

}  // namespace pybpfprof
