#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace pybpfprof {

// For each node of a call tree, whether its function is not among its callers. Only those count towards a function's
// total. Node 0 is the empty stack.
std::vector<bool> outermost_calls(uint32_t node_count, size_t function_count, const auto& caller_of,
                                  const auto& function_of) {
  std::vector<uint32_t> first_callee(node_count);  // 0 ends a list.
  std::vector<uint32_t> next_sibling(node_count);
  for (uint32_t node = node_count - 1; node > 0; --node) {
    next_sibling[node] = std::exchange(first_callee[caller_of(node)], node);
  }

  std::vector<bool> outermost(node_count);
  std::vector<uint32_t> open_calls(function_count);
  for (uint32_t node = first_callee[0]; node != 0;) {
    outermost[node] = open_calls[function_of(node)]++ == 0;
    uint32_t next = first_callee[node];
    for (; next == 0 && node != 0; node = caller_of(node)) {
      --open_calls[function_of(node)];
      next = next_sibling[node];
    }
    node = next;
  }
  return outermost;
}

}  // namespace pybpfprof
