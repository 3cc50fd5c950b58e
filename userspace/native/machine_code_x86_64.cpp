#if defined(__x86_64__)

#include <algorithm>
#include <string>
#include <string_view>

#include "native/machine_code.h"

namespace pybpfprof {
namespace {

using namespace std::string_view_literals;

constexpr uint64_t kLongestPrologue = 256;
constexpr size_t kMostWordsInStubFrame = 48;
constexpr uint64_t kLargestScannedFunction = 1 << 20;

// From the number in an instruction to DWARF's.
constexpr uint32_t kDwarfNumbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
constexpr uint32_t kCalleeSaved[] = {3, 6, 12, 13, 14, 15};

std::string code_at(const MemoryReader& code, uint64_t address, uint64_t size) {
  std::string bytes(size, '\0');
  return code.read(address, bytes.data(), size) ? bytes : std::string();
}

// Follows the instructions that prologues are made of, as far as the first other one.
class Prologue {
 public:
  explicit Prologue(std::string_view bytes) : rest_(bytes) {
    while (step()) {
    }
  }

  UnwindRule rule = rule_at_entry();
  std::optional<UnwindRule> by_copy;  // Where the stack pointer was copied, as it is before it is aligned.

 private:
  bool take(std::string_view opcode) {
    if (!rest_.starts_with(opcode)) return false;
    rest_.remove_prefix(opcode.size());
    return true;
  }

  template <typename T>
  int64_t take_number() {
    T number = 0;
    if (rest_.size() >= sizeof number) memcpy(&number, rest_.data(), sizeof number);
    rest_.remove_prefix(std::min(sizeof number, rest_.size()));
    return number;
  }

  void save(uint32_t number, int64_t above_stack_pointer) {
    const bool is_saved = std::ranges::count(rule.saved, number, &UnwindRule::Slot::register_number) != 0;
    if (is_saved || std::ranges::count(kCalleeSaved, number) == 0) return;
    rule.saved.push_back({number, static_cast<int32_t>(above_stack_pointer - rule.cfa_offset)});
  }

  bool step() {
    if (take("\xf3\x0f\x1e\xfa") || take("\xc5\xf8\x77")) return true;  // endbr64, vzeroupper
    if (take("\x48\x83\xec")) return rule.cfa_offset += take_number<int8_t>(), true;
    if (take("\x48\x81\xec")) return rule.cfa_offset += take_number<int32_t>(), true;
    const int64_t first = take_number<uint8_t>();
    const int64_t prefix = (first & 0xf0) == 0x40 ? first : 0;
    const int64_t opcode = prefix ? take_number<uint8_t>() : first;
    if ((opcode & 0xf8) == 0x50) {  // push
      rule.cfa_offset += 8;
      save(kDwarfNumbers[(opcode & 7) | (prefix & 1) << 3], 0);
      return true;
    }
    return (opcode == 0x89 || opcode == 0x8b) && step_over_move(prefix, opcode == 0x89);
  }

  bool step_over_move(int64_t prefix, bool is_store) {
    const int64_t operands = take_number<uint8_t>(), mode = operands >> 6;
    const uint32_t first = kDwarfNumbers[(operands >> 3 & 7) | (prefix & 4) << 1];
    const uint32_t second = kDwarfNumbers[(operands & 7) | (prefix & 1) << 3];
    if (mode == 3) {
      if (is_store && first == kStackPointer && !by_copy) by_copy.emplace(rule).cfa_register = second;
      return true;
    }
    if (second != kStackPointer || !take("\x24")) return false;
    const int64_t offset = mode == 0 ? 0 : mode == 1 ? take_number<int8_t>() : take_number<int32_t>();
    if (is_store) save(first, offset);
    return true;
  }

  std::string_view rest_;
};

// Of "call *operand", from its second and third bytes. 0 if it is another instruction.
size_t indirect_call_size(uint8_t operands, uint8_t index) {
  const int mode = operands >> 6, base = operands & 7;
  if ((operands >> 3 & 7) != 2) return 0;
  if (mode == 3) return 2;
  const bool is_absolute = mode == 0 && (base == 4 ? index & 7 : base) == 5;
  return 2 + (base == 4) + (mode == 1) + (mode == 2 || is_absolute ? 4 : 0);
}

}  // namespace

UnwindRule rule_at_entry() { return {.cfa_offset = 8, .saved = {{kReturnAddress, -8}}}; }

UnwindRule frame_pointer_rule() {
  return {.cfa_register = kFramePointer, .cfa_offset = 16, .saved = {{kReturnAddress, -8}, {kFramePointer, -16}}};
}

std::optional<UnwindRule> signal_return_rule(const MemoryReader& code, uint64_t program_counter) {
  constexpr auto kStub = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"sv;  // mov $SYS_rt_sigreturn, %rax; syscall
  if (code_at(code, program_counter, kStub.size()) != kStub) return std::nullopt;
  UnwindRule rule{.cfa_offset = 40, .is_signal_frame = true};  // At ucontext_t's gregs.
  int32_t slot = 0;
  for (const uint32_t number : {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16}) {
    rule.saved.push_back({number, 8 * slot++});
  }
  return rule;
}

std::vector<UnwindRule> rules_from_prologue(const MemoryReader& code, uint64_t function, uint64_t address) {
  const std::string bytes = code_at(code, function, std::min(address - function, kLongestPrologue));
  const Prologue prologue(bytes);
  std::vector<UnwindRule> rules;
  if (prologue.by_copy) {
    rules.push_back(*prologue.by_copy);
    rules.back().saved = prologue.rule.saved;
  }
  // Compilers put other work between "push %rbp" and "mov %rsp, %rbp". Below that lie stale return addresses.
  const bool stopped_at_push =
      prologue.rule.cfa_offset == 16 && prologue.rule.saved.back().register_number == kFramePointer;
  if (!prologue.by_copy && stopped_at_push && bytes.find("\x48\x89\xe5") != std::string::npos)
    return {frame_pointer_rule()};
  rules.push_back(prologue.rule);
  if (prologue.by_copy || prologue.rule.saved.size() == 1) return rules;
  // BLAS kernels copy and align the stack pointer further on, into one of the registers that they saved.
  for (const UnwindRule::Slot& slot : std::span(prologue.rule.saved).subspan(1)) {
    rules.emplace_back(prologue.rule).cfa_register = slot.register_number;
  }
  return rules;
}

// Lazy binding pushes two words, neither of which looks like a return address.
std::vector<UnwindRule> rules_in_plt(const MemoryReader&, uint64_t, uint64_t) {
  std::vector<UnwindRule> rules(3, rule_at_entry());
  rules[1].cfa_offset += 8;
  rules[2].cfa_offset += 16;
  return rules;
}

std::vector<UnwindRule> rules_for_interpreter_stubs() {
  std::vector<UnwindRule> rules(kMostWordsInStubFrame, rule_at_entry());
  for (size_t words = 0; words < rules.size(); ++words) rules[words].cfa_offset += static_cast<int64_t>(8 * words);
  return rules;
}

bool follows_call(const MemoryReader& code, uint64_t return_address) {
  uint8_t bytes[8] = {};
  if (!code.read(return_address - 7, bytes, 7)) return false;
  for (size_t size = 2; size <= 7; ++size) {
    const uint8_t* start = &bytes[7 - size];
    if (start[0] == 0xe8 ? size == 5 : start[0] == 0xff && indirect_call_size(start[1], start[2]) == size) return true;
  }
  return false;
}

std::vector<uint64_t> far_jump_targets(const MemoryReader& code, uint64_t function, uint64_t size) {
  const std::string bytes = code_at(code, function, std::min(size, kLargestScannedFunction));
  std::vector<uint64_t> targets;
  for (size_t at = 1; at + 5 <= bytes.size(); ++at) {
    const bool is_jump = bytes[at] == '\xe9' || (bytes[at - 1] == '\x0f' && (bytes[at] & 0xf0) == 0x80);
    int32_t distance;
    memcpy(&distance, &bytes[at + 1], sizeof distance);
    const uint64_t target = function + at + 5 + distance;
    if (is_jump && target - function >= size) targets.push_back(target);
  }
  std::ranges::sort(targets);
  return targets;
}

}  // namespace pybpfprof

#endif
