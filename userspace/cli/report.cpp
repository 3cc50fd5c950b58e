#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "analysis/filter.h"
#include "analysis/merge.h"
#include "base/error.h"
#include "cli/commands.h"
#include "cli/output_options.h"
#include "cli/output_rules.h"
#include "formats/input.h"
#include "push/window_folder.h"

namespace pybpfprof {
namespace {

struct ReportOptions {
  std::vector<std::string> inputs;
  OutputOptions output;
  Filter filter;
  std::string sort = "self";
  std::string since;
  std::string until;
  bool tree = false;
  bool no_source = false;
};

std::vector<std::string> input_files(const ReportOptions& options) {
  const auto now = floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  const WallTime since = options.since.empty() ? WallTime::min() : parse_moment(options.since, now);
  WallTime until = options.until.empty() ? WallTime::max() : parse_moment(options.until, now);
  // A time of day is the last that has passed, but a range may still be open: --since 14:00 --until 14:30, at 14:10.
  if (since > until && options.until.find(':') != std::string::npos) {
    until = parse_moment(options.until, now + std::chrono::hours(12));
  }
  if (since > until) throw Error("--since is later than --until", "Swap them.");
  const bool by_time = !options.since.empty() || !options.until.empty();
  std::vector<std::string> files;
  for (const std::string& input : options.inputs) {
    for (std::string& file : by_time ? windows_between(input, since, until) : profile_files(input))
      files.push_back(std::move(file));
  }
  return files;
}

// --tree is for text, and leaves a file whose name asks for another format in that format.
void turn_tables_into_trees(std::vector<Output>& outputs) {
  for (Output& output : outputs) {
    const Format named = format_of_path(output.path()).value_or(Format::tree);
    output.format = named == Format::table ? Format::tree : named;
  }
  if (std::ranges::count(outputs, Format::tree, &Output::format) == 0) {
    throw Error("--tree is text, and no output is", "Leave it out, or add -o - to print the tree as well.");
  }
}

// Inputs that tell no rate are added last, since after one of them neither rates nor modes could be compared.
Profile read_merged(const std::vector<std::string>& files) {
  std::map<bool, Profile> by_having_rate;
  for (const std::string& file : files) {
    Profile next = read_profile(file);
    const auto [merged, is_first] = by_having_rate.try_emplace(next.info.period != Duration{});
    if (is_first) {
      merged->second = std::move(next);
      continue;
    }
    try {
      merge(merged->second, next);
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", file, error.what()), error.remedy());
    }
  }
  Profile& profile = by_having_rate.rbegin()->second;
  if (by_having_rate.size() > 1) merge(profile, by_having_rate[false]);
  return std::move(profile);
}

// What the filters in use could have matched.
std::string filter_choices(const Profile& profile, const Filter& filter) {
  constexpr size_t kMostChoices = 8;
  std::string text;
  const auto list = [&](const std::vector<std::string>& words, std::string_view title, const auto& label_of) {
    if (words.empty()) return;
    std::set<std::string> labels;
    for (const Sample& sample : profile.samples()) labels.emplace(label_of(sample.key));
    labels.erase("");
    text += fmt::format("{}: {}", title, labels.empty() ? "none" : "");
    size_t count = 0;
    for (auto label = labels.begin(); label != labels.end() && count < kMostChoices; ++label) {
      text += (count++ == 0 ? "" : ", ") + *label;
    }
    text += count < labels.size() ? fmt::format(" and {} more. ", labels.size() - count) : ". ";
  };
  const auto process = [&](const SampleKey& key) { return profile[key.thread].process; };
  list(filter.processes, "Processes", [&](const SampleKey& key) { return process_text(profile, process(key)); });
  list(filter.threads, "Threads", [&](const SampleKey& key) { return thread_text(profile, key.thread); });
  list(filter.containers, "Containers", [&](const SampleKey& key) { return container_text(profile, process(key)); });
  list(filter.states, "States", [](const SampleKey& key) { return name_of(key.state); });
  return text + "Leave out a filter, or widen it.";
}

void apply_filter(Profile& profile, const Filter& filter) {
  const std::string description = filter.describe();
  if (description.empty()) return;
  Profile kept = filtered(profile, filter);
  if (kept.samples().empty() && !profile.samples().empty()) {
    throw Error(fmt::format("no sample passes {}", description), filter_choices(profile, filter));
  }
  const Measure measure = ViewOptions().measures(kept).front();
  kept.info.notes.push_back(fmt::format("{} keeps {:.1f}% of the {}.", description,
                                        percent(total_of(kept, measure), total_of(profile, measure)),
                                        describe(measure, profile.info)));
  profile = std::move(kept);
}

void check_measure(const Profile& profile, std::optional<Measure> measure) {
  if (!measure || measure == Measure::threads || total_of(profile, *measure) != 0) return;
  throw Error(fmt::format("the profile holds nothing for --weight {}", name_of(*measure)),
              measure == Measure::tasks ? "Record with --tasks."
                                        : "Record with --mode wall, while threads of one process compete for the GIL.");
}

int run_report(ReportOptions& options) {
  if (options.tree) options.output.format = Format::tree;
  options.output.view.by_total = options.sort == "total";
  check_filter(options.filter);
  const std::vector<std::string> files = input_files(options);
  std::vector<Output> outputs = open_outputs(options.output, DefaultOutput::table);
  if (options.tree) turn_tables_into_trees(outputs);
  refuse_clashes(files_of(outputs), files);

  Profile profile = read_merged(files);
  apply_filter(profile, options.filter);
  check_measure(profile, options.output.view.measure);
  if (options.no_source) profile.sources.clear();
  write_outputs(profile, outputs, options.output.view);
  return 0;
}

void add_filter_options(CLI::App& command, Filter& filter) {
  const auto add = [&](const char* names, std::vector<std::string>& words, const char* type, const char* help) {
    return command.add_option(names, words, help)
        ->type_name(type)
        ->allow_extra_args(false)
        ->group("Filters (repeatable)");
  };
  add("-p,--process,--pid", filter.processes, "PID|NAME", "Keep these processes; a name may hold * and ?");
  add("--thread", filter.threads, "TID|NAME", "Keep these threads");
  add("--container", filter.containers, "ID", "Keep this container or pod, by the start of its id, or this service");
  add("--state", filter.states, "STATE,...", "Keep these states: running, waiting, cpu, gil-wait, sleep, lock, ...")
      ->delimiter(',');
  add("--focus", filter.focus, "REGEX", "Keep the stacks that have a matching frame");
  add("--ignore", filter.ignore, "REGEX", "Drop the stacks that have a matching frame");
  add("--hide", filter.hide, "REGEX", "Drop matching frames, and give their self time to their callers");
}

}  // namespace

Command add_report_command(CLI::App& app) {
  const auto options = std::make_shared<ReportOptions>();
  CLI::App* command = app.add_subcommand("report", "Merge, filter, print and convert recordings");
  command->footer(R"(Examples:
  pybpfprof report run.pb.gz --tree
  pybpfprof report runs/ --focus render -o flame.html
  pybpfprof report /var/lib/pybpfprof --since 10m)");
  command->add_option("FILE", options->inputs, "pprof or folded files, or folders of them; - is standard input")
      ->required()
      ->type_name("");
  add_output_options(*command, options->output);
  command->add_flag("--no-source", options->no_source, "Leave out the source text that the recording holds")
      ->group("Output");
  add_filter_options(*command, options->filter);
  constexpr const char* kWindows = "An agent's folder";
  command->add_option("--since", options->since, "Windows from then on: 10m (ago), 14:30, 2027-01-04T14:30Z")
      ->type_name("TIME")
      ->group(kWindows);
  command->add_option("--until", options->until, "Windows up to then")->type_name("TIME")->group(kWindows);

  constexpr const char* kText = "Tables and trees";
  ViewOptions& view = options->output.view;
  command->add_flag("--tree", options->tree, "The call tree, in place of the table")
      ->excludes("--format")
      ->group(kText);
  command->add_option("-n,--limit", view.rows, "Rows of the table; 0 is all")
      ->check(CLI::Range(0, INT32_MAX).description(""))
      ->type_name("N")
      ->capture_default_str()
      ->group(kText);
  command->add_option("--sort", options->sort, "Order of the table")
      ->check(CLI::IsMember({"self", "total"}).description(""))
      ->type_name("self|total")
      ->capture_default_str()
      ->group(kText);
  command->add_option("--min-percent", view.min_percent, "Leave smaller calls out of the tree")
      ->transform([](const std::string& text) { return text.substr(0, text.size() - text.ends_with('%')); })
      ->check(CLI::Range(0.0, 100.0).description(""))
      ->type_name("P")
      ->capture_default_str()
      ->group(kText);
  return {command, [options] { return run_report(*options); }};
}

}  // namespace pybpfprof
