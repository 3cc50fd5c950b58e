#include "cli/run.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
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
bool implies_record(const std::vector<std::string>& arguments) {
  if (arguments.empty()) return false;
  const std::string& first = arguments.front();
  return first.starts_with('-') && first != "-h" && first != "--help" && first != "--version";
}

int report_error(std::string_view cause, std::string_view remedy) {
  fmt::print(stderr, "pybpfprof: {}\n", printable(cause));
  if (!remedy.empty()) fmt::print(stderr, "  {}\n", printable(remedy));
  return kExitError;
}

}  // namespace

int run_command_line(std::vector<std::string> arguments) {
  CLI::App app("A sampling profiler for Python that never stops its target.", "pybpfprof");
  app.set_version_flag("--version",
                       [] { return "pybpfprof " PYBPFPROF_VERSION "\nProfiles CPython " + supported_pythons(); });
  app.require_subcommand(0, 1);
  const std::vector<Command> commands = add_commands(app);

  if (implies_record(arguments)) arguments.insert(arguments.begin(), "record");
  std::ranges::reverse(arguments);  // CLI11 takes them from the back.
  std::signal(SIGPIPE, SIG_IGN);    // A closed pipe is a write error like any other.
  try {
    app.parse(arguments);
    for (const Command& command : commands) {
      if (command.definition->parsed()) return command.run();
    }
    fmt::print(stderr, "{}", app.help());
    return kExitError;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return report_error(error.what(), "Add --help to see the options. A command to profile goes after --.");
  } catch (const Error& error) {
    return report_error(error.what(), error.remedy());
  } catch (const std::exception& error) {
    return report_error(error.what(), "");
  }
}

}  // namespace pybpfprof
