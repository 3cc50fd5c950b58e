#include "cli/run.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reference.h"
#include "cli/tell.h"
#include "python/offset_table.h"

namespace pybpfprof {
namespace {

std::vector<Command> add_commands(CLI::App& app) {
  return {
      add_record_command(app), add_dump_command(app),   add_top_command(app),
      add_report_command(app), add_diff_command(app),   add_compare_command(app),
      add_agent_command(app),  add_doctor_command(app), add_generate_command(app),
  };
}

// `record` is the default, so options and `--` may come first.
void spell_out_subcommand(std::vector<std::string>& arguments) {
  const std::string first = arguments.front();
  if (first == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  } else if (first.starts_with('-') && first != "-h" && first != "--help" && first != "--version") {
    arguments.insert(arguments.begin(), "record");
  }
}

// CLI11 calls values TEXT, and shows its own syntax for choices and negated flags.
class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_option_name(const CLI::Option* option, bool is_positional) const override {
    const std::string name = Formatter::make_option_name(option, is_positional);
    return name.substr(0, name.find('{'));
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_positional() || option->get_items_expected_max() == 0) return "";
    return " " + option->get_type_name();
  }

  std::string make_option_usage(const CLI::Option* option) const override {
    return option->get_name() == "command" ? "[-- command...]" : Formatter::make_option_usage(option);
  }

  std::string make_option_desc(const CLI::Option* option) const override { return help_of(*option); }
};

bool is_number(const std::string& word) { return !word.empty() && std::ranges::all_of(word, absl::ascii_isdigit); }

// For a word that stands where none is expected, but which looks like a target.
std::string target_remedy(const std::string& word) {
  return is_number(word)
             ? fmt::format("A process goes after -p, as in -p {}. To record several, put commas between them.", word)
             : fmt::format("A command to profile goes last, after --, as in -- {}{} ...",
                           word.ends_with(".py") ? "python3 " : "", word);
}

const Command& command_named(const std::vector<Command>& commands, const std::string& word) {
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (command.definition->get_name() == word) return command;
    names.push_back(command.definition->get_name());
  }
  throw Error(fmt::format("there is no subcommand '{}'", word),
              fmt::format("Choose from {}. {}", fmt::join(names, ", "), target_remedy(word)));
}

// CLI11 never sees a command to launch: it would take [1,2] for a list, and the command's options for ours.
void parse_command(CLI::App& app, const Command& command, std::vector<std::string> arguments) {
  CLI::App& definition = *command.definition;
  if (const auto dashes = std::ranges::find(arguments, "--"); command.launched && dashes != arguments.end()) {
    command.launched->assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }
  const std::string see_help = fmt::format("`pybpfprof {} --help` lists the options.", definition.get_name());
  definition.allow_extras();
  std::ranges::reverse(arguments);  // CLI11 takes them from the back.
  try {
    app.parse(arguments);
  } catch (const CLI::Success&) {
    throw;
  } catch (const CLI::ParseError& error) {
    throw Error(error.what(), see_help);
  }

  std::vector<std::string> unknown = definition.remaining();
  std::erase(unknown, "--");
  const auto strays = command.launched ? definition.get_option("command")->results() : CLI::results_t();
  if (!unknown.empty() && unknown.front().starts_with('-')) {
    throw Error(fmt::format("{} has no option {}", definition.get_name(), unknown.front()),
                see_help + (strays.empty() ? "" : " A command to profile goes last, after --."));
  }
  if (unknown.empty() && strays.empty()) return;
  const std::string& word = unknown.empty() ? strays.front() : unknown.front();
  const bool may_be_target = command.launched || (is_number(word) && definition.get_option_no_throw("--pid"));
  throw Error(fmt::format("'{}' belongs to no option", word),
              may_be_target ? target_remedy(word) : "Put a value that has spaces in quotes. " + see_help);
}

int report_error(std::string_view cause, std::string_view remedy) {
  tell("pybpfprof: {}\n", printable(cause));
  if (!remedy.empty()) tell("  {}\n", printable(remedy));
  return kExitError;
}

}  // namespace

int run_command_line(std::vector<std::string> arguments) {
  CLI::App app("A sampling profiler for Python that never stops its target.", "pybpfprof");
  app.set_version_flag("--version",
                       [] { return "pybpfprof " PYBPFPROF_VERSION "\nProfiles CPython " + supported_pythons(); });
  app.require_subcommand(0, 1);
  app.formatter(std::make_shared<HelpFormatter>());
  const std::vector<Command> commands = add_commands(app);

  std::signal(SIGPIPE, SIG_IGN);  // A closed pipe is a write error like any other.
  if (arguments.empty()) {
    tell("{}", app.help());
    return kExitError;
  }
  try {
    spell_out_subcommand(arguments);
    if (arguments.front() == "--version") throw CLI::CallForVersion(app.version(), 0);
    if (arguments.front().starts_with('-')) throw CLI::CallForHelp();
    const Command& command = command_named(commands, arguments.front());
    parse_command(app, command, std::move(arguments));
    return command.run();
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const Error& error) {
    return report_error(error.what(), error.remedy());
  } catch (const std::exception& error) {
    return report_error(error.what(), "");
  }
}

}  // namespace pybpfprof
