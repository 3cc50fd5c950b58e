#include "cli/output_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>

#include "base/error.h"
#include "cli/commands.h"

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

// -f settles a single output. Of several, it settles those whose names do not.
Format format_for(const std::string& path, const OutputOptions& options) {
  if (options.format && options.paths.size() == 1) return *options.format;
  if (const auto named = format_of_path(path)) return *named;
  if (options.format) return *options.format;
  if (path == "-" || path.starts_with("/dev/")) return Format::folded;
  throw Error(fmt::format("the name '{}' does not tell its format", path),
              fmt::format("Use one of these endings, or name the format with -f: {}.", list_formats()));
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
    if (std::ranges::count(options.paths, path) > 1) {
      throw Error(fmt::format("the output {} is given twice", path), "Give each -o a name of its own.");
    }
    outputs.emplace_back(path, format_for(path, options));
  }
  for (const Output& output : outputs) {
    if (output.path() == "-" && is_binary(output.format) && isatty(STDOUT_FILENO) != 0) {
      throw Error(fmt::format("{} is binary, and standard output is a terminal", name_of(output.format)),
                  fmt::format("Redirect it, or give -o FILE{}.", ending_of(output.format)));
    }
  }
  return outputs;
}

bool needs_timeline(const std::vector<Output>& outputs) {
  return std::ranges::any_of(outputs, is_timeline, &Output::format);
}

bool keeps_sources(const std::vector<Output>& outputs) {
  return std::ranges::any_of(outputs,
                             [](const Output& o) { return o.format == Format::html || o.format == Format::pprof; });
}

void write_outputs(const Profile& profile, const std::vector<Output>& outputs, const ViewOptions& view) {
  std::exception_ptr first_failure;
  for (const Output& output : outputs) {
    try {
      write_output(profile, output, view);
    } catch (const Error&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace pybpfprof
