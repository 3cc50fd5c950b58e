#include <memory>

#include "cli/commands.h"
#include "cli/judging_options.h"
#include "formats/input.h"

namespace pybpfprof {
namespace {

struct DiffArguments {
  std::string base;
  std::string head;
  bool interleaved = false;
  JudgingOptions judging;
};

std::vector<Profile> read_runs(const std::vector<std::string>& files) {
  std::vector<Profile> runs;
  runs.reserve(files.size());
  for (const std::string& file : files) runs.push_back(read_profile(file));
  return runs;
}

int run_diff(const DiffArguments& arguments) {
  ComparisonOptions options = arguments.judging.parse();
  options.interleaved = arguments.interleaved;
  const std::vector<std::string> base_files = profile_files(arguments.base);
  const std::vector<std::string> head_files = profile_files(arguments.head);
  std::vector<std::string> inputs = base_files;
  inputs.insert(inputs.end(), head_files.begin(), head_files.end());
  const VerdictOutputs outputs(arguments.judging, inputs);
  const std::vector<Profile> base = read_runs(base_files);
  return outputs.report(compare_runs(base, read_runs(head_files), options));
}

}  // namespace

Command add_diff_command(CLI::App& app) {
  const auto arguments = std::make_shared<DiffArguments>();
  CLI::App* command =
      app.add_subcommand("diff", "Judge whether stored recordings show a regression, and name its cause");
  command->add_option("BASE", arguments->base, "A recording, or a folder with one for each run")->required();
  command->add_option("HEAD", arguments->head, "The same for the new code")->required();
  command->add_flag("--interleaved", arguments->interleaved,
                    "The runs took turns on one machine and pair up by name, like those of compare --save");
  add_judging_options(*command, arguments->judging);
  command->footer(
      "Exits 1 for a regression above the limit or an exceeded budget, 2 for an error, and 0 otherwise.\n\n"
      "Examples:\n"
      "  pybpfprof diff before.pb.gz after.pb.gz -o diff.html\n"
      "  pybpfprof diff main-runs/ branch-runs/ --fail-above 3% --budget 'app.db=10%' -o summary.md");
  return {command, [arguments] { return run_diff(*arguments); }};
}

}  // namespace pybpfprof
