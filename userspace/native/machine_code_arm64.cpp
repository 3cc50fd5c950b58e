#if defined(__aarch64__)

#include <algorithm>
#include <utility>

#include "native/machine_code.h"

namespace pybpfprof {
namespace {

constexpr uint64_t kLongestPrologue = 256;

// Adds what one instruction does to the stack pointer and to the two registers that unwinding needs.
void follow_instruction(UnwindRule& rule, uint32_t word) {
  const auto save = [&](uint32_t number, int64_t above_stack_pointer) {
    if (number != kFramePointer && number != kReturnAddress) return;
    rule.saved.push_back({number, static_cast<int32_t>(above_stack_pointer - rule.cfa_offset)});
  };
  if ((word & 0xff8003ff) == 0xd10003ff) {  // sub sp, sp, #n
    rule.cfa_offset += (word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
  } else if ((word & 0xffc003e0) == 0x910003e0 && (word & 31) == 31) {  // add sp, sp, #n
    rule.cfa_offset -= word >> 10 & 0xfff;
  } else if ((word & 0x3b4003e0) == 0x290003e0) {  // stp a, b, [sp, #n], with or without "!"
    const bool is_vector = word >> 26 & 1;
    int64_t offset = (static_cast<int32_t>(word << 10) >> 25) * (4 << (is_vector ? word >> 30 : word >> 31));
    if (word >> 23 & 1) rule.cfa_offset -= std::exchange(offset, 0);
    if (is_vector) return;
    save(word & 31, offset);
    save(word >> 10 & 31, offset + 8);
  }
}

}  // namespace

UnwindRule rule_at_entry() { return {}; }

// The pair lies at the bottom of a frame of unknown size, so the caller's stack pointer is only a lower bound.
UnwindRule frame_pointer_rule() {
  return {.cfa_register = kFramePointer, .cfa_offset = 16, .saved = {{kReturnAddress, -8}, {kFramePointer, -16}}};
}

std::optional<UnwindRule> signal_return_rule(const MemoryReader& code, uint64_t program_counter) {
  constexpr uint64_t kStub = 0xd4000001'd2801168;  // mov x8, #SYS_rt_sigreturn; svc #0
  if (code.read_value<uint64_t>(program_counter) != kStub) return std::nullopt;
  // Past siginfo_t, to ucontext_t's uc_mcontext, past its fault address: there lie x0 to x30, sp and pc.
  UnwindRule rule{.cfa_offset = 128 + 176 + 8, .return_register = kProgramCounter, .is_signal_frame = true};
  for (uint32_t number = 0; number < kRegisterCount; ++number) {
    rule.saved.push_back({number, static_cast<int32_t>(8 * number)});
  }
  return rule;
}

std::vector<UnwindRule> rules_from_prologue(const MemoryReader& code, uint64_t function, uint64_t address) {
  std::vector<uint32_t> words(std::min(address - function, kLongestPrologue) / 4);
  if (!code.read(function, words.data(), words.size() * 4)) return {};
  UnwindRule rule = rule_at_entry();
  for (const uint32_t word : words) {
    if ((word & 0x1c000000) == 0x14000000 && (word & 0xfffff01f) != 0xd503201f) break;  // A branch, and not a hint.
    follow_instruction(rule, word);
  }
  return {rule};
}

// Only the table's first entry, which does lazy binding, touches the stack.
std::vector<UnwindRule> rules_in_plt(const MemoryReader& code, uint64_t table, uint64_t address) {
  return rules_from_prologue(code, address - table < 32 ? table : address, address);
}

// A return address is not at the top of its frame here, so it does not tell the frame's size.
std::vector<UnwindRule> rules_for_interpreter_stubs() { return {}; }

bool follows_call(const MemoryReader& code, uint64_t return_address) {
  const uint32_t word = code.read_value<uint32_t>(return_address - 4).value_or(0);
  return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;  // bl; blr and its signed forms
}

// GCC does not split functions into hot and cold parts here.
std::vector<uint64_t> far_jump_targets(const MemoryReader&, uint64_t, uint64_t) { return {}; }

}  // namespace pybpfprof

#endif
