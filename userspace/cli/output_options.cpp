#include "cli/output_options.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/output_rules.h"

namespace pybpfprof {
namespace {

template <typename Value>
Value known_word(const std::optional<Value>& value, std::string_view option, std::string_view word,
                 std::string_view choices) {
  if (!value) throw Error(fmt::format("{} does not know '{}'", option, word), fmt::format("Choose from {}.", choices));
  return *value;
}

std::vector<Group> parse_groups(const std::vector<std::string>& words) {
  std::vector<Group> groups;
  for (const std::string& word : words) {
    if (word == "none") continue;
    const Group group = known_word(group_named(word), "--by", word, "process, thread, container, state and none");
    if (std::ranges::find(groups, group) == groups.end()) groups.push_back(group);
  }
  return groups;
}

}  // namespace

void add_output_options(CLI::App& command, OutputOptions& options) {
  ViewOptions& view = options.view;
  const auto add_word = [&](const char* names, const char* type, const std::string& help,
                            const std::function<void(const std::string&)>& take) {
    command.add_option_function<std::string>(names, take, help)->type_name(type)->group("Output");
  };
  command
      .add_option("-o,--output", options.paths,
                  "Write this file, in the format of its ending; - is standard output. Repeatable")
      ->type_name("FILE")
      ->allow_extra_args(false)
      ->group("Output");
  add_word("-f,--format", "FORMAT", list_formats(), [&options](const std::string& word) {
    options.format = known_word(format_named(word), "--format", word, list_formats());
  });
  command
      .add_option_function<std::vector<std::string>>(
          "--by", [&view](const std::vector<std::string>& words) { view.by = parse_groups(words); },
          "Root frames: process, thread, container, state, or none. Default: process where there are several")
      ->type_name("LABEL,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->group("Output");
  add_word("--granularity", "function|line", "Default: line in folded stacks, function elsewhere",
           [&view](const std::string& word) {
             const auto named = word == "line"       ? Granularity::line
                                : word == "function" ? Granularity::function
                                                     : std::optional<Granularity>();
             view.granularity = known_word(named, "--granularity", word, "function and line");
           });
  add_word("--weight", "threads|tasks|gil-blame",
           "Show only threads' time, waiting tasks' time, or the GIL waits that each stack caused",
           [&view](const std::string& word) {
             view.measure = known_word(measure_named(word), "--weight", word, "threads, tasks and gil-blame");
           });
  command.add_flag("--inverted", view.inverted, "Start stacks at the innermost frame")->group("Output");
}

std::vector<Output> open_outputs(const OutputOptions& options, DefaultOutput fallback) {
  if (options.paths.empty() && fallback == DefaultOutput::new_files) {
    return options.format ? new_outputs({*options.format}) : new_outputs({Format::pprof, Format::html});
  }
  std::vector<Output> outputs;
  if (options.paths.empty()) outputs.emplace_back("-", options.format.value_or(Format::table));
  for (const std::string& path : options.paths) {
    outputs.emplace_back(path, choose_format(path, options.paths.size() == 1, options.format, format_of_path(path),
                                             Format::folded, list_formats()));
  }
  for (const Output& output : outputs) {
    if (output.path() == "-" && is_binary(output.format) && isatty(STDOUT_FILENO) != 0) {
      throw Error(fmt::format("{} is binary, and standard output is a terminal", name_of(output.format)),
                  fmt::format("Redirect it, or give -o FILE{}.", ending_of(output.format)));
    }
  }
  return outputs;
}

std::vector<const OutputFile*> files_of(const std::vector<Output>& outputs) {
  std::vector<const OutputFile*> files;
  files.reserve(outputs.size());
  for (const Output& output : outputs) files.push_back(&output.file);
  return files;
}

bool needs_timeline(const std::vector<Output>& outputs) {
  return std::ranges::any_of(outputs, is_timeline, &Output::format);
}

bool keeps_sources(const std::vector<Output>& outputs) {
  return std::ranges::any_of(outputs,
                             [](const Output& o) { return o.format == Format::html || o.format == Format::pprof; });
}

void write_outputs(const Profile& profile, const std::vector<Output>& outputs, const ViewOptions& view) {
  write_each(outputs, [&](const Output& output) { write_output(profile, output, view); });
}

}  // namespace pybpfprof
