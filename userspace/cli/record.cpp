#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output_options.h"
#include "cli/output_rules.h"
#include "cli/stats.h"
#include "cli/summary.h"
#include "cli/target_options.h"
#include "cli/tell.h"
#include "recorder/recorder.h"

namespace pybpfprof {
namespace {

constexpr auto kProgressInterval = std::chrono::seconds(1);
constexpr auto kCheckpointInterval = std::chrono::seconds(9);  // So that SIGKILL loses at most 10.

struct RecordArguments {
  RecordOptions options;
  OutputOptions output;
  Duration duration{};  // Zero for no end.
  std::string stats_path;
  std::optional<bool> source;
};

// Every other view can be made again from the stored form, so where there is one, it alone is kept current.
void write_checkpoint(const Profile& profile, const std::vector<Output>& outputs, const ViewOptions& view) {
  const auto is_stored = [](const Output& output) {
    return output.format == Format::pprof && !output.file.is_stream();
  };
  const bool has_stored = std::ranges::any_of(outputs, is_stored);
  for (const Output& output : outputs) {
    if (has_stored ? !is_stored(output) : output.file.is_stream()) continue;
    try {
      write_output(profile, output, view);
    } catch (const Error& error) {
      // The recording goes on: there may be room again by its end.
      tell("pybpfprof: no checkpoint: {}\n", printable(error.what()));
    }
  }
}

void sample_until_done(Recorder& recorder, const RecordArguments& arguments, const std::vector<Output>& outputs) {
  // A launched command has the terminal to itself.
  const bool shows_progress = isatty(STDERR_FILENO) && arguments.options.target.command.empty();
  const TimePoint start = Clock::now();
  const TimePoint end = arguments.duration == Duration{} ? TimePoint::max() : start + arguments.duration;
  TimePoint next_checkpoint = start + kCheckpointInterval;
  while (true) {
    if (shows_progress) tell("\r{}\033[K", progress_text(recorder.profile(), recorder.python_processes_seen()));
    const TimePoint next = std::min({end, next_checkpoint, shows_progress ? Clock::now() + kProgressInterval : end});
    if (recorder.run_until(next) != Recorder::Stop::deadline || next == end) break;
    if (next == next_checkpoint) {
      next_checkpoint = Clock::now() + kCheckpointInterval;
      if (recorder.python_processes_seen() > 0) write_checkpoint(recorder.profile(), outputs, arguments.output.view);
    }
  }
  if (shows_progress) tell("\r\033[K");
}

void check_weight(std::optional<Measure> measure, const RecordOptions& options) {
  if (measure == Measure::tasks && !options.tasks) {
    throw Error("--weight tasks would show nothing, since no tasks are recorded", "Add --mode wall --tasks.");
  }
  if (measure == Measure::gil_blame && !records_waits(options.mode)) {
    throw Error("--weight gil-blame would show nothing, since this mode records no waits", "Add --mode wall.");
  }
}

int run_record(RecordArguments& arguments) {
  const TimePoint began = Clock::now();
  RecordOptions& options = arguments.options;
  check_target(options.target);
  complete_sampling_options(options, options.target.is_wide() ? kWideRate : kFocusedRate);
  check_weight(arguments.output.view.measure, options);
  const std::vector<Output> outputs = open_outputs(arguments.output, DefaultOutput::new_files);
  const auto stats = arguments.stats_path.empty() ? std::nullopt : std::optional(OutputFile(arguments.stats_path));
  std::vector<const OutputFile*> files = files_of(outputs);
  if (stats) files.push_back(&*stats);
  refuse_clashes(files, {});
  options.timeline |= needs_timeline(outputs);
  options.sources = keeps_sources(outputs) && arguments.source.value_or(!options.target.is_wide());

  Recorder recorder(options);
  const Duration startup = Clock::now() - began;
  sample_until_done(recorder, arguments, outputs);
  Profile profile = recorder.finish();
  const int status = recorder.command_status().value_or(0);
  const auto write_stats = [&] {
    if (stats) stats->commit(stats_json(profile, recorder.python_processes_seen(), startup));
  };

  if (recorder.python_processes_seen() == 0) {
    write_stats();
    if (status == 0) throw_no_python(options.target, profile.info);
    tell("pybpfprof: the command failed with status {}, and no Python was profiled\n", status);
    return status;
  }
  tell("{}", summary_text(profile));
  write_outputs(profile, outputs, arguments.output.view);
  write_stats();
  for (const Output& output : outputs) {
    if (!output.file.is_stream()) tell("Wrote {}\n", printable(output.path()));
  }
  tell_if_running(recorder.running_command());
  return status;
}

}  // namespace

Command add_record_command(CLI::App& app) {
  auto arguments = std::make_shared<RecordArguments>();
  CLI::App& command = *app.add_subcommand("record", "Sample a target and write a profile (the default command)");
  add_target_options(command, arguments->options.target);
  add_sampling_options(command, arguments->options);
  add_time_option(command, "-d,--duration", arguments->duration,
                  "Such as 30, 1.5m or 500ms. Default: until the targets end, or Ctrl-C");
  add_output_options(command, arguments->output);
  command
      .add_flag_function(
          "--source,!--no-source", [arguments](int64_t count) { arguments->source = count > 0; },
          "Keep the sampled source lines in .html and .pb.gz. Default: for a command or pid")
      ->group("Output");
  command
      .add_flag("--timeline", arguments->options.timeline,
                "Keep the order of samples in .pb.gz, for `report -o FILE.trace.json`")
      ->group("Output");
  command.add_option("--stats", arguments->stats_path, "Write samples, losses, processes and own cost as JSON")
      ->type_name("FILE");
  command.footer(R"(Examples:
  pybpfprof -- python app.py                     a command and all that it starts
  pybpfprof -p 1234 -d 30 --mode wall            where a running process waits
  pybpfprof --all-python -d 10 -o host.html      every Python on the machine)");
  return {&command, [arguments] { return run_record(*arguments); }, &arguments->options.target.command};
}

}  // namespace pybpfprof
