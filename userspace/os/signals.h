#pragma once

#include <csignal>

#include "base/unique_fd.h"

namespace pybpfprof {

// While it exists, SIGINT, SIGTERM, SIGHUP and SIGCHLD only make a descriptor readable. Make it before any thread.
class Signals {
 public:
  struct Received {
    bool stop = false;
    bool from_terminal = false;  // So a launched command has received it too.
  };

  Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  int fd() const { return fd_.get(); }
  Received receive();

  // For a launched command.
  const sigset_t& original_mask() const { return original_mask_; }

 private:
  sigset_t original_mask_{};
  UniqueFd fd_;
};

}  // namespace pybpfprof
