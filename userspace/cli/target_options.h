#pragma once

#include "profile/profile.h"
#include "recorder/record_options.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace pybpfprof {

// Adds the TARGET options. The command after `--` comes through Command::launched. `target` must outlive `command`.
void add_target_options(CLI::App& command, Target& target);

// Adds an option that takes a time such as 30s. That is never zero, so zero can stand for "not given".
CLI::Option* add_time_option(CLI::App& command, const std::string& names, Duration& time, const std::string& help);

// Adds -r, --mode, --no-idle and the options that add frames. Sets the rate to 0, which stands for the default.
void add_sampling_options(CLI::App& command, RecordOptions& options);
void add_frame_options(CLI::App& command, RecordOptions& options);  // Part of the above.

// Throws Error unless exactly one kind of target was given.
void check_target(const Target& target);

// Throws Error for options that do not go together, and fills in the rate.
void complete_sampling_options(RecordOptions& options, int default_rate);

// Throws the Error for a recording in which no process could be profiled.
[[noreturn]] void throw_no_python(const Target& target, const RecordingInfo& info);

}  // namespace pybpfprof
