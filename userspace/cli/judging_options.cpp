#include "cli/judging_options.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/config_file.h"
#include "cli/output_rules.h"

namespace pybpfprof {
namespace {

DiffFormat diff_format_for(const std::string& path, const JudgingOptions& options) {
  const std::optional<DiffFormat> asked = diff_format_named(options.format);
  if (!asked && !options.format.empty()) {
    throw Error(fmt::format("--format does not know '{}'", options.format),
                fmt::format("Choose from {}.", list_diff_formats()));
  }
  return choose_format(path, options.outputs.size() <= 1, asked, diff_format_of_path(path), DiffFormat::table,
                       list_diff_formats());
}

bool wants_colour() {
  const char* refusal = std::getenv("NO_COLOR");
  return isatty(STDOUT_FILENO) != 0 && (refusal == nullptr || *refusal == '\0');
}

}  // namespace

ComparisonOptions JudgingOptions::parse() const {
  ComparisonOptions options{.fail_above = parse_percentage(fail_above)};
  for (const std::string& budget : budgets) options.budgets.push_back(Budget::parse(budget));
  return options;
}

void add_judging_options(CLI::App& command, JudgingOptions& options) {
  command.add_option("--fail-above", options.fail_above, "Exit 1 for a regression above this share of the total")
      ->type_name("PERCENT")
      ->capture_default_str();
  command
      .add_option("--budget", options.budgets,
                  "Exit 1 if a function or module, with its callees, grows or takes more: parse=10%, app.db=250ms")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command.add_option("-o,--output", options.outputs, "Also write the result here: " + list_diff_formats())
      ->type_name("FILE")
      ->allow_extra_args(false);
  command
      .add_option("-f,--format", options.format, "The format of standard output, or of a file whose name does not tell")
      ->type_name("FORMAT");
  // CLI11's own set_config() does nothing in a subcommand.
  const auto load = [&command](const std::string& path) {
    apply_config_file(command, path, [](const CLI::Option&) { return false; });
  };
  command.add_option_function<std::string>("--config", load, "A TOML file whose keys are these options")
      ->type_name("FILE")
      ->configurable(false);
}

VerdictOutputs::VerdictOutputs(const JudgingOptions& options, const std::vector<std::string>& inputs) {
  const auto is_standard_output = [](const std::string& path) { return path == "-" || path == "/dev/stdout"; };
  if (std::ranges::none_of(options.outputs, is_standard_output)) {
    outputs_.emplace_back(OutputFile("-"), options.outputs.empty() ? diff_format_for("-", options) : DiffFormat::table);
  }
  for (const std::string& path : options.outputs)
    outputs_.emplace_back(OutputFile(path), diff_format_for(path, options));
  std::vector<const OutputFile*> files;
  files.reserve(outputs_.size());
  for (const auto& [file, format] : outputs_) files.push_back(&file);
  refuse_clashes(files, inputs);
}

int VerdictOutputs::report(const Comparison& comparison) const {
  write_each(outputs_, [&](const auto& output) {
    const auto& [file, format] = output;
    const bool coloured = format == DiffFormat::table && file.path() == "-" && wants_colour();
    file.commit(coloured ? diff_table(comparison, true) : diff_report(comparison, format));
  });
  return comparison.fails() ? kExitRegression : 0;
}

}  // namespace pybpfprof
