#include "native/call_frames.h"

#include <dwarf.h>

#include <cstdlib>
#include <memory>

namespace pybpfprof {
namespace {

constexpr size_t kLongestExpression = 64;

std::vector<DwarfOperation> operations_of(const Dwarf_Op* operations, size_t count) {
  std::vector<DwarfOperation> copy;
  if (count > kLongestExpression) return {DwarfOperation{}};  // Which no evaluation gets past.
  for (const Dwarf_Op& operation : std::span(operations, count)) {
    copy.push_back({operation.atom, operation.number, operation.number2});
  }
  return copy;
}

// libdw describes where a register is. A rule says what it is.
std::vector<DwarfOperation> value_at(std::vector<DwarfOperation> location) {
  if (location.back().code == DW_OP_stack_value) {
    location.pop_back();
  } else if (location.back().code == DW_OP_regx) {
    location.back() = {DW_OP_bregx, location.back().first};
  } else {
    location.push_back({DW_OP_deref});
  }
  return location;
}

void add_register(UnwindRule& rule, Dwarf_Frame* frame, uint32_t number) {
  Dwarf_Op room[3];
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_frame_register(frame, static_cast<int>(number), room, &operations, &count) != 0) return;
  if (count == 0) {
    // Other "undefined" registers keep their values: libdw says that of rbx too where a function leaves it alone.
    if (operations && number == rule.return_register) rule.is_root = true;
    return;
  }
  auto value = value_at(operations_of(operations, count));
  const bool from_cfa = !value.empty() && value[0].code == DW_OP_call_frame_cfa;
  if (from_cfa && value.size() == 1 && number == kStackPointer) return;
  if (from_cfa && value.size() == 3 && value[1].code == DW_OP_plus_uconst && value[2].code == DW_OP_deref) {
    rule.saved.push_back({number, static_cast<int32_t>(value[1].first)});
  } else {
    rule.computed.push_back({number, std::move(value)});
  }
}

}  // namespace

std::optional<RuleRange> evaluate_call_frames(Dwarf_CFI* information, uint64_t address) {
  Dwarf_Frame* frame = nullptr;
  if (!information || dwarf_cfi_addrframe(information, address, &frame) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, decltype(&free)> owner(frame, free);

  RuleRange range;
  UnwindRule& rule = range.rule;
  // The start that libdw gives is too early after DW_CFA_restore_state: it takes in the epilogue before it.
  rule.return_register = dwarf_frame_info(frame, nullptr, &range.end, &rule.is_signal_frame);
  Dwarf_Op* cfa = nullptr;
  size_t count = 0;
  if (dwarf_frame_cfa(frame, &cfa, &count) != 0 || count == 0) return std::nullopt;
  if (count == 1 && cfa->atom == DW_OP_bregx) {
    rule.cfa_register = cfa->number;
    rule.cfa_offset = static_cast<int64_t>(cfa->number2);
  } else {
    rule.cfa_expression = operations_of(cfa, count);
  }
  for (uint32_t number = 0; number < kRegisterCount; ++number) add_register(rule, frame, number);
  return range;
}

}  // namespace pybpfprof
