#pragma once

#include <cstdint>
#include <string>

namespace pybpfprof {

// A window, or a part of one, ready to be posted.
struct Request {
  std::string body;
  int64_t samples = 0;  // In sampling periods.
};

}  // namespace pybpfprof
