#include "cli/target_options.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "base/error.h"
#include "cli/commands.h"
#include "python/offset_table.h"

namespace pybpfprof {

namespace {

constexpr int kHighestRate = 100'000;  // The kernel's timer is not set to less than 10 us.

// pgrep puts a newline between pids, and pidof a space.
std::vector<int> parse_pids(const std::vector<std::string>& lists) {
  std::vector<int> pids;
  for (const std::string& list : lists) {
    const std::vector<std::string> words = absl::StrSplit(list, absl::ByAnyChar(", \n"), absl::SkipEmpty());
    if (words.empty()) throw Error("--pid was given no pid", "If pgrep was to supply it, it found no such process.");
    for (const std::string& word : words) {
      if (!absl::SimpleAtoi(word, &pids.emplace_back())) {
        throw Error(fmt::format("'{}' is not a pid", word), "Give a number. `pgrep -f NAME` finds it by name.");
      }
    }
  }
  return pids;
}

}  // namespace

void add_target_options(CLI::App& command, Target& target) {
  constexpr const char* kGroup = "Target";
  command.add_option("command", CLI::callback_t(), "After --: run it, and follow all its descendants")
      ->expected(0, -1)
      ->allow_extra_args();
  command
      .add_option_function<std::vector<std::string>>(
          "-p,--pid", [&target](const std::vector<std::string>& lists) { target.pids = parse_pids(lists); },
          "These processes (repeatable)")
      ->type_name("PID")
      ->allow_extra_args(false)
      ->group(kGroup);
  command.add_flag("-s,--subprocesses", target.subprocesses, "With --pid: their descendants too")->group(kGroup);
  command.add_flag("--all-python", target.all_python, "Every CPython process, now and later")->group(kGroup);
  command.add_option("--cgroup", target.cgroups, "Every CPython process in this cgroup and below (repeatable)")
      ->type_name("PATH")
      ->allow_extra_args(false)
      ->group(kGroup);
  command.add_option("--container", target.containers, "The same for a container id or pod UID, or its start")
      ->type_name("ID")
      ->allow_extra_args(false)
      ->group(kGroup);
}

void add_sampling_options(CLI::App& command, RecordOptions& options) {
  constexpr const char* kGroup = "Sampling";
  options.rate = 0;
  const auto set_rate = [&options](const std::string& text) {
    if (!absl::SimpleAtoi(text, &options.rate) || options.rate < 1 || options.rate > kHighestRate) {
      throw Error(fmt::format("--rate {} is out of range, or not a whole number", text),
                  fmt::format("Give 1 to {} samples a second.", kHighestRate));
    }
  };
  const auto set_mode = [&options](const std::string& name) {
    const auto mode = mode_named(name);
    if (!mode) throw Error(fmt::format("there is no mode '{}'", name), "Choose cpu, wall, off-cpu or gil.");
    options.mode = *mode;
  };
  command
      .add_option_function<std::string>(
          "-r,--rate", set_rate,
          fmt::format("Samples a second: {} to record a command or pid, else {}", kFocusedRate, kWideRate))
      ->type_name("HZ")
      ->group(kGroup);
  command
      .add_option_function<std::string>("--mode", set_mode, "Which time counts: cpu (default), wall, off-cpu or gil")
      ->type_name("cpu|wall|off-cpu|gil")
      ->group(kGroup);
  command.add_flag("--no-idle", options.no_idle, "Leave out threads that are parked in a pool or an event loop")
      ->group(kGroup);
  command.add_flag("--tasks", options.tasks, "Add what asyncio tasks wait for, and find what blocks their loop")
      ->group(kGroup);
  add_frame_options(command, options);
}

void add_frame_options(CLI::App& command, RecordOptions& options) {
  constexpr const char* kGroup = "Frames";
  command.add_flag("--native", options.native, "Add C, C++, Rust and Cython frames")->group(kGroup);
  command
      .add_flag_callback(
          "--native-all", [&options] { options.native = options.native_all = true; },
          "As --native, and show the interpreter's own frames")
      ->group(kGroup);
  command.add_flag("--kernel", options.kernel, "Add kernel frames")->group(kGroup);
}

CLI::Option* add_time_option(CLI::App& command, const std::string& names, Duration& time, const std::string& help) {
  return command
      .add_option_function<std::string>(
          names, [&time](const std::string& text) { time = parse_duration(text); }, help)
      ->type_name("TIME");
}

void check_target(const Target& target) {
  constexpr const char* kRemedy = "Give one of: -- COMMAND, --pid PID, --all-python, --cgroup PATH, --container ID.";
  const int kinds = !target.command.empty() + !target.pids.empty() + target.all_python +
                    (!target.cgroups.empty() || !target.containers.empty());
  if (kinds == 0) throw Error("no target was given", kRemedy);
  if (kinds > 1) throw Error("more than one kind of target was given", kRemedy);
}

void complete_sampling_options(RecordOptions& options, int default_rate) {
  if (options.rate == 0) options.rate = default_rate;
  if (options.no_idle && !records_waits(options.mode)) {
    throw Error("--no-idle leaves out waits, and this mode records none", "Add --mode wall or --mode off-cpu.");
  }
  if (options.tasks && !records_waits(options.mode)) {
    throw Error("--tasks adds waits, and this mode records none", "Add --mode wall or --mode off-cpu.");
  }
}

void throw_no_python(const Target& target, const RecordingInfo& info) {
  if (!info.skipped.empty()) {
    const SkippedProcess& first = info.skipped.front();
    throw Error(fmt::format("no process could be profiled; {} ({}): {}", first.pid, first.name, first.reason),
                fmt::format("The supported versions of CPython are {}.", supported_pythons()));
  }
  throw Error(fmt::format("no Python process was found ({})", info.target),
              target.command.empty()
                  ? "Check the target, and that Python runs there during the recording."
                  : "Check that the command runs Python itself, and not through a service such as Docker.");
}

}  // namespace pybpfprof
