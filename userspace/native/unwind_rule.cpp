#include "native/unwind_rule.h"

#include <dwarf.h>

namespace pybpfprof {
namespace {

std::optional<uint64_t> binary_operation(uint64_t code, uint64_t left, uint64_t right) {
  const auto order = static_cast<int64_t>(left) <=> static_cast<int64_t>(right);
  switch (code) {
    // clang-format off
    case DW_OP_plus: return left + right;
    case DW_OP_minus: return left - right;
    case DW_OP_mul: return left * right;
    case DW_OP_and: return left & right;
    case DW_OP_or: return left | right;
    case DW_OP_xor: return left ^ right;
    case DW_OP_shl: return right < 64 ? left << right : 0;
    case DW_OP_shr: return right < 64 ? left >> right : 0;
    case DW_OP_eq: return std::is_eq(order);
    case DW_OP_ne: return std::is_neq(order);
    case DW_OP_lt: return std::is_lt(order);
    case DW_OP_le: return std::is_lteq(order);
    case DW_OP_gt: return std::is_gt(order);
    case DW_OP_ge: return std::is_gteq(order);
    default: return std::nullopt;
      // clang-format on
  }
}

// What a rule is evaluated against. Expressions have no branches here, so each one ends.
class CalleeFrame {
 public:
  CalleeFrame(const Registers& registers, const CapturedStack& stack) : registers_(registers), stack_(stack) {}

  std::optional<uint64_t> load(uint64_t address) {
    const auto word = stack_.word_at(address);
    if (!word && address + sizeof(uint64_t) > stack_.end()) read_beyond_bytes_ = true;
    return word;
  }

  std::optional<uint64_t> register_plus(uint64_t number, uint64_t offset) const {
    return number < kRegisterCount ? std::optional(registers_[number] + offset) : std::nullopt;
  }

  std::optional<uint64_t> evaluate(std::span<const DwarfOperation> expression, std::optional<uint64_t> cfa) {
    depth_ = 0;
    for (const DwarfOperation& operation : expression) {
      if (operation.code == DW_OP_drop && pop()) continue;
      const auto result = operation.code == DW_OP_call_frame_cfa ? cfa : result_of(operation);
      if (!result || depth_ == values_.size()) return std::nullopt;
      values_[depth_++] = *result;
    }
    return pop();
  }

  UnwindRule::Outcome failure() const {
    return read_beyond_bytes_ ? UnwindRule::Outcome::beyond_bytes : UnwindRule::Outcome::failed;
  }

 private:
  std::optional<uint64_t> pop() { return depth_ ? std::optional(values_[--depth_]) : std::nullopt; }

  std::optional<uint64_t> result_of(const DwarfOperation& operation) {
    const auto [code, first, second] = operation;
    if (code >= DW_OP_lit0 && code <= DW_OP_lit31) return code - DW_OP_lit0;
    if (code >= DW_OP_const1u && code <= DW_OP_consts) return first;
    if (code >= DW_OP_breg0 && code <= DW_OP_breg31) return register_plus(code - DW_OP_breg0, first);
    if (code == DW_OP_bregx) return register_plus(first, second);
    const auto top = pop();
    if (!top) return std::nullopt;
    if (code == DW_OP_deref) return load(*top);
    if (code == DW_OP_plus_uconst) return *top + first;
    if (code == DW_OP_dup) return values_[depth_++];
    const auto below = pop();
    return below ? binary_operation(code, *below, *top) : std::nullopt;
  }

  const Registers& registers_;
  const CapturedStack& stack_;
  std::array<uint64_t, 16> values_;
  size_t depth_ = 0;
  bool read_beyond_bytes_ = false;
};

}  // namespace

UnwindRule::Outcome UnwindRule::apply(Registers& registers, const CapturedStack& stack) const {
  CalleeFrame callee(registers, stack);
  const auto cfa = cfa_expression.empty() ? callee.register_plus(cfa_register, cfa_offset)
                                          : callee.evaluate(cfa_expression, std::nullopt);
  if (!cfa || return_register >= kRegisterCount) return callee.failure();

  Registers caller = registers;
  caller[kStackPointer] = *cfa;
  caller[kProgramCounter] = 0;
  // Only the return address is vital. In an epilogue, the slots of registers already restored lie below the stack.
  const auto restore = [&](uint32_t number, std::optional<uint64_t> value) {
    if (value && number < kRegisterCount) caller[number] = *value;
    return value || number != return_register;
  };
  for (const Slot& slot : saved) {
    if (!restore(slot.register_number, callee.load(*cfa + slot.offset))) return callee.failure();
  }
  for (const Computed& rule : computed) {
    if (!restore(rule.register_number, callee.evaluate(rule.value, cfa))) return callee.failure();
  }
  caller[kProgramCounter] = caller[return_register] & kCodeAddressMask;
  registers = caller;
  return Outcome::done;
}

}  // namespace pybpfprof
