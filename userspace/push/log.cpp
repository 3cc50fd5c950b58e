#include "push/log.h"

#include <cstdio>

#include "base/text.h"

namespace pybpfprof {

void log_line(std::string_view text) { std::fputs(("pybpfprof: " + printable(text) + "\n").c_str(), stderr); }

void log_failure(const std::exception& failure) {
  const auto* ours = dynamic_cast<const Error*>(&failure);
  log_line(failure.what() + (ours ? ". " + ours->remedy() : ""));
}

}  // namespace pybpfprof
