#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands.h"
#include "recorder/diagnosis.h"

namespace pybpfprof {
namespace {

// Returns whether nothing failed.
bool print_checks(std::string_view title, const std::vector<Check>& checks) {
  fmt::print("{}\n", title);
  for (const auto& [grade, subject, text, remedy] : checks) {
    const char* word = grade == Check::Grade::ok ? "ok" : grade == Check::Grade::limited ? "limited" : "FAILED";
    fmt::print("  {:<8} {:<13} {}\n", word, subject, printable(text));
    if (!remedy.empty()) fmt::print("  {:<22} {}\n", "", printable(remedy));
  }
  fmt::print("\n");
  return !any_failed(checks);
}

int run_doctor(const std::optional<int>& pid) {
  const bool machine_works = print_checks("Machine", diagnose_machine());
  const bool works = (!pid || print_checks("Process", diagnose_process(*pid, machine_works))) && machine_works;
  fmt::print("{} {} be profiled.\n", pid ? fmt::format("Process {}", *pid) : "Python on this machine",
             works ? "can" : "cannot");
  return works ? 0 : kExitError;
}

}  // namespace

Command add_doctor_command(CLI::App& app) {
  auto pid = std::make_shared<std::optional<int>>();
  CLI::App& command = *app.add_subcommand("doctor", "Check that this machine, or a process, can be profiled");
  command.add_option("-p,--pid", *pid, "Also explain why this process can or cannot be profiled")->type_name("PID");
  command.footer(R"(Examples:
  pybpfprof doctor              the kernel, the privileges and the cgroups
  pybpfprof doctor -p 1234      and each step of reading that process)");
  return {&command, [pid] { return run_doctor(*pid); }};
}

}  // namespace pybpfprof
