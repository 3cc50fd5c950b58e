#pragma once

#include <string_view>

#include "base/error.h"

namespace pybpfprof {

// One line on standard error, from any thread. It may quote a server, so it is made printable.
void log_line(std::string_view text);
void log_failure(const std::exception& failure);

}  // namespace pybpfprof
