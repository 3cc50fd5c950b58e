#pragma once

#include <CLI/App.hpp>
#include <functional>
#include <string>

namespace pybpfprof {

// Gives each option that has no value yet the one in a TOML file, whose keys are the long names of the options.
// A table adds KEY=VALUE words in front of an option's others. Options that `skip` picks are left alone. Throws Error.
void apply_config_file(CLI::App& command, const std::string& path, const std::function<bool(const CLI::Option&)>& skip);

}  // namespace pybpfprof
