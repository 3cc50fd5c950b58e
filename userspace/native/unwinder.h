#pragma once

#include <vector>

#include "native/loaded_code.h"
#include "native/unwind_rule.h"

namespace pybpfprof {

struct NativeFrame {
  const CodeRegion* region = nullptr;  // Null only for an innermost frame outside all known code.
  CodeSite* site = nullptr;            // Null where the region has no binary.
  uint64_t address = 0;                // In the process, inside the instruction that runs or calls.
  uint64_t stack_start = 0;            // The frame's part of the stack. Empty if its caller was not found.
  uint64_t stack_end = 0;

  bool is_generated_code() const { return region && !site && region->mapping.inode == 0; }
  const NativeFunction* function() const { return site ? &region->binary->function_of(*site) : nullptr; }
};

// One call of the eval function, which runs one or more Python frames.
struct EvalCall {
  size_t frames_end = 0;  // Counted from the innermost: its Python frames, and those of the calls inside it.
  uint64_t address = 0;   // In its C stack frame; through 3.9, of its frame object.
};

enum class UnwindEnd {
  root,
  limit,    // The captured bytes ran out.
  failure,  // No rule led to a caller.
};

constexpr size_t kMostNativeFrames = 4096;

// Replaces `frames` with the stack's, innermost first. There is always at least one.
// `calls` show the way out of the JIT's code.
UnwindEnd unwind(const CapturedStack& stack, LoadedCode& code, std::vector<NativeFrame>& frames,
                 std::span<const EvalCall> calls = {});

}  // namespace pybpfprof
