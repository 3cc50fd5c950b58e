#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <functional>
#include <string>
#include <vector>

namespace pybpfprof {

constexpr int kExitRegression = 1;
constexpr int kExitError = 2;

// A subcommand's definition, and what to run once its options are parsed. That returns the exit status.
struct Command {
  CLI::App* definition;
  std::function<int()> run;
  std::vector<std::string>* launched = nullptr;  // Gets the words after --, if it can launch a command.
};

// Each adds its subcommand to `app`, and has a file of its own.
Command add_record_command(CLI::App& app);
Command add_dump_command(CLI::App& app);
Command add_report_command(CLI::App& app);
Command add_diff_command(CLI::App& app);
Command add_compare_command(CLI::App& app);
Command add_top_command(CLI::App& app);
Command add_agent_command(CLI::App& app);
Command add_doctor_command(CLI::App& app);
Command add_generate_command(CLI::App& app);

}  // namespace pybpfprof
