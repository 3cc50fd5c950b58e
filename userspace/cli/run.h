#pragma once

#include <string>
#include <vector>

namespace pybpfprof {

// Runs the subcommand that the arguments name, and returns the program's exit status.
int run_command_line(std::vector<std::string> arguments);

}  // namespace pybpfprof
