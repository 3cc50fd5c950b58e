#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <optional>

namespace pybpfprof {

// Prints on standard error. fmt::print would throw once a pipe or terminal is gone, which must not cost a recording.
template <typename... Arguments>
void tell(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  std::fputs(fmt::format(format, std::forward<Arguments>(arguments)...).c_str(), stderr);
}

inline void tell_if_running(std::optional<int> command_pid) {
  if (command_pid) tell("The command still runs, as process {}.\n", *command_pid);
}

}  // namespace pybpfprof
