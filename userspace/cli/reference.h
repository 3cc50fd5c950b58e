#pragma once

#include <CLI/App.hpp>
#include <string>
#include <vector>

// The manual and the completions, which are made from the same definitions as --help.
namespace pybpfprof {

// Its description, with its default.
std::string help_of(const CLI::Option& option);

struct OptionEntry {
  std::vector<std::string> names;  // With their dashes. None for a positional argument.
  std::string value;               // "FILE", "cpu|wall"; empty for a switch.
  std::vector<std::string> choices;
  std::string help;
  std::string group;
  bool repeatable = false;
};

struct CommandEntry {
  std::string name;
  std::string help;
  std::vector<OptionEntry> options;
  std::vector<OptionEntry> arguments;
  std::string footer;

  bool launches() const;  // Whether a command may follow "--".
};

std::vector<CommandEntry> list_commands(const CLI::App& app);

std::string man_page(const CLI::App& app);
std::string bash_completion(const CLI::App& app);
std::string zsh_completion(const CLI::App& app);

}  // namespace pybpfprof
