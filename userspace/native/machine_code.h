#pragma once

#include <optional>
#include <vector>

#include "base/memory_reader.h"
#include "native/unwind_rule.h"

// What instructions tell about frames that have no call-frame information. One file for each architecture.
namespace pybpfprof {

// Holds at a function's first instruction.
UnwindRule rule_at_entry();

// Holds where the frame pointer points at the caller's, with the return address above it.
UnwindRule frame_pointer_rule();

// For the stub that a signal handler returns to. musl's has no unwind information, nor has arm64's vDSO.
std::optional<UnwindRule> signal_return_rule(const MemoryReader& code, uint64_t program_counter);

// The rules that could hold at `address`, given the prologue of its function. The likeliest comes first.
std::vector<UnwindRule> rules_from_prologue(const MemoryReader& code, uint64_t function, uint64_t address);

// The same for the procedure linkage table that starts at `table`. Only some linkers describe it.
std::vector<UnwindRule> rules_in_plt(const MemoryReader& code, uint64_t table, uint64_t address);

// For the code that CPython generates without a frame pointer: each size that its frame could have, smallest first.
std::vector<UnwindRule> rules_for_interpreter_stubs();

// Whether the instruction before this address is a call, as it is for every true return address.
bool follows_call(const MemoryReader& code, uint64_t return_address);

// Where a function may jump to outside itself, sorted. Some of the addresses are spurious.
std::vector<uint64_t> far_jump_targets(const MemoryReader& code, uint64_t function, uint64_t size);

}  // namespace pybpfprof
