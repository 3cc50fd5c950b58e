#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "native/registers.h"

namespace pybpfprof {

// A thread's registers and the live part of its stack, at one instant.
struct CapturedStack {
  Registers registers{};
  uint64_t address = 0;  // Of the first byte.
  std::span<const std::byte> bytes;
  bool reached_limit = false;  // The stack goes on beyond these bytes.

  uint64_t end() const { return address + bytes.size(); }

  std::optional<uint64_t> word_at(uint64_t at) const {
    uint64_t word;
    if (bytes.size() < sizeof word || at - address > bytes.size() - sizeof word) return std::nullopt;
    memcpy(&word, bytes.data() + (at - address), sizeof word);
    return word;
  }
};

// One step of a DWARF expression.
struct DwarfOperation {
  uint64_t code = 0;
  uint64_t first = 0;
  uint64_t second = 0;

  bool operator==(const DwarfOperation&) const = default;
};

// How to get a caller's registers from its callee's. Nearly all rules need only the offsets, not the expressions.
struct UnwindRule {
  struct Slot {
    uint32_t register_number = 0;
    int32_t offset = 0;  // From the canonical frame address (CFA), which is the caller's stack pointer.
  };
  struct Computed {
    uint32_t register_number = 0;
    std::vector<DwarfOperation> value;
  };

  uint32_t cfa_register = kStackPointer;
  int64_t cfa_offset = 0;
  std::vector<DwarfOperation> cfa_expression;  // Takes the place of the two above.
  std::vector<Slot> saved;
  std::vector<Computed> computed;
  uint32_t return_register = kReturnAddress;
  bool is_root = false;
  bool is_signal_frame = false;  // Its caller was interrupted, and made no call.

  enum class Outcome { done, beyond_bytes, failed };

  // Changes `registers` only when it is done.
  Outcome apply(Registers& registers, const CapturedStack& stack) const;
};

}  // namespace pybpfprof
