#pragma once

#include <optional>
#include <random>
#include <string>

#include "base/time.h"

namespace pybpfprof {

enum class RequestFate {
  accepted,
  retry,    // The fault is the server's, the network's or the set-up's, and any request would meet it.
  suspect,  // It may be this request that makes the server fail.
  refused,  // This request will never be accepted.
};

// Status 0 stands for no answer.
RequestFate judge_status(int status);

// Reads a number of seconds or an HTTP date. At most ten minutes; empty if it is neither.
std::optional<Duration> parse_retry_after(const std::string& header, std::chrono::system_clock::time_point now);

// Waits that double from half a second to a minute. Each is cut by up to half, so that a fleet does not return at once.
class Backoff {
 public:
  Duration next();
  void reset() { failures_ = 0; }

 private:
  int failures_ = 0;
  std::minstd_rand random_{std::random_device{}()};
};

}  // namespace pybpfprof
