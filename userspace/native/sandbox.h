#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/unique_fd.h"

namespace pybpfprof {

// A child process that answers requests. It can compute, and read the files that it is handed, and nothing else.
// Parsers that were not written for hostile input run here, where a crash or a loop costs only an answer.
class Sandbox {
 public:
  using Handler = std::function<std::string(std::string_view request, UniqueFd file)>;

  static constexpr size_t kLargestMessage = 1 << 16;
  static constexpr uint64_t kMostMemory = uint64_t{512} << 20;

  // The handler runs only in the child. Throws Error.
  explicit Sandbox(const Handler& handler);
  ~Sandbox();

  // `file` may be -1. Empty if the child has ended or hangs; then this sandbox is of no further use.
  std::optional<std::string> ask(std::string_view request, int file = -1);

 private:
  UniqueFd socket_;
  UniqueFd process_;
};

}  // namespace pybpfprof
