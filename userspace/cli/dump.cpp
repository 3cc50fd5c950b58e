#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/target_options.h"
#include "cli/tell.h"
#include "formats/dump_writers.h"
#include "formats/text_report.h"
#include "os/output_file.h"
#include "os/threads.h"
#include "recorder/dumper.h"
#include "recorder/recorder.h"

namespace pybpfprof {
namespace {

struct DumpArguments {
  RecordOptions options;
  Duration after{};  // Zero if not given.
  bool json = false;
  bool locals = false;
};

struct Launched {
  std::vector<int> python_pids;  // Of those that still run.
  std::optional<int> pid;
  int status = 0;
};

// Recording is what follows a command's descendants, whatever launches them.
Launched launch_and_wait(const Target& target, Duration wait) {
  Recorder recorder({.target = target, .rate = kWideRate, .command_output = STDERR_FILENO});
  recorder.run_until(Clock::now() + wait);
  const Profile profile = recorder.finish();
  Launched launched{{}, recorder.running_command(), recorder.command_status().value_or(0)};
  if (recorder.python_processes_seen() == 0 && launched.status == 0) throw_no_python(target, profile.info);
  for (const Process& process : profile.processes()) {
    if (process.pid && thread_lives(process.pid, process.pid)) launched.python_pids.push_back(process.pid);
  }
  return launched;
}

void print_dump(const Dump& dump, const DumpArguments& arguments) {
  if (dump.processes.empty()) throw_no_python(arguments.options.target, dump.profile.info);
  OutputFile("-").commit([&](std::ostream& out) { (arguments.json ? write_dump_json : write_dump_text)(out, dump); });
  const RecordingInfo gaps{.skipped = dump.profile.info.skipped, .notes = dump.profile.info.notes};
  for (const std::string& line : describe_gaps(gaps)) tell("{}\n", line);
}

int run_dump(DumpArguments& arguments) {
  Target& target = arguments.options.target;
  check_target(target);
  if (arguments.after != Duration{} && target.command.empty()) {
    throw Error("--after counts from the start of a command, and none was given", "Leave it out.");
  }
  Launched launched;
  if (!target.command.empty()) {
    const Duration wait = arguments.after == Duration{} ? std::chrono::seconds(1) : arguments.after;
    launched = launch_and_wait(target, wait);
    if (launched.python_pids.empty()) {
      tell("pybpfprof: nothing to dump: no Python process was left after {}\n  Give a shorter --after.\n",
           format_duration(wait));
      return launched.status;
    }
    target = {.pids = launched.python_pids};
  }
  take_dump(arguments.options, arguments.locals, [&](const Dump& dump) { print_dump(dump, arguments); });
  tell_if_running(launched.pid);
  return launched.status;
}

}  // namespace

Command add_dump_command(CLI::App& app) {
  auto arguments = std::make_shared<DumpArguments>();
  CLI::App& command = *app.add_subcommand("dump", "Print every thread's state and stack, as they are now");
  add_target_options(command, arguments->options.target);
  add_frame_options(command, arguments->options);
  command.add_flag("--json", arguments->json, "Print JSON");
  command.add_flag("-l,--locals", arguments->locals, "Add arguments and local variables, which may hold secrets");
  command.add_flag("--tasks", arguments->options.tasks, "Add the tree of asyncio tasks");
  add_time_option(command, "--after", arguments->after, "How long a command runs before the dump. Default: 1s");
  command.footer(R"(Examples:
  pybpfprof dump -p 1234 --locals                why a process hangs
  pybpfprof dump -p 1234 --tasks                 what its asyncio tasks wait for
  pybpfprof dump --all-python --json             every Python on the machine)");
  return {&command, [arguments] { return run_dump(*arguments); }, &arguments->options.target.command};
}

}  // namespace pybpfprof
