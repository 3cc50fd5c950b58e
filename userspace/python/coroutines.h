#pragma once

#include "python/frames.h"

namespace pybpfprof {

// A coroutine, the one that it awaits, and so on. From 3.11.
struct AwaitChain {
  enum Status : uint8_t { suspended, running, finished };

  Status status = finished;
  std::vector<StillFrame> frames;  // Outermost first. Only if it is suspended.
  bool is_truncated = false;
  std::string foreign_type;  // Of a coroutine that has no frame, such as Cython's, if the chain starts with one.
};

constexpr size_t kLongestAwaitChain = 1024;

AwaitChain read_await_chain(const ObjectReader& objects, Address coroutine);

}  // namespace pybpfprof
