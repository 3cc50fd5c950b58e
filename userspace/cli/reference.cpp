#include "cli/reference.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "cli/commands.h"
#include "os/output_file.h"

namespace pybpfprof {
namespace {

// CLI11 appends what each validator says to the type's name: "TEXT:{a,b}", "HZ:INT in [1 - 9]".
OptionEntry entry_for(const CLI::Option& option) {
  OptionEntry entry{.help = help_of(option), .group = option.get_group()};
  for (const std::string& name : option.get_snames()) entry.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) entry.names.push_back("--" + name);
  if (option.get_items_expected_max() == 0) return entry;
  const std::string type = option.get_type_name();
  entry.value = option.get_positional() ? absl::AsciiStrToUpper(option.get_name()) : type.substr(0, type.find(':'));
  entry.repeatable = option.get_expected_max() > 1;
  if (const size_t open = type.find('{'); open != std::string::npos) {
    entry.choices = CLI::detail::split(type.substr(open + 1, type.find('}') - open - 1), ',');
  } else if (entry.value.find('|') != std::string::npos) {
    entry.choices = CLI::detail::split(entry.value, '|');
  }
  return entry;
}

}  // namespace

std::string help_of(const CLI::Option& option) {
  std::string text = option.get_description();
  if (!option.get_default_str().empty()) text += ". Default: " + option.get_default_str();
  if (!option.get_envname().empty()) text += ". Default: $" + option.get_envname();
  return text;
}

bool CommandEntry::launches() const {
  return std::ranges::any_of(arguments, [](const OptionEntry& argument) { return argument.value == "COMMAND"; });
}

std::vector<CommandEntry> list_commands(const CLI::App& app) {
  std::vector<CommandEntry> commands;
  for (const CLI::App* command : app.get_subcommands(nullptr)) {
    CommandEntry& entry = commands.emplace_back(
        CommandEntry{.name = command->get_name(), .help = command->get_description(), .footer = command->get_footer()});
    for (const CLI::Option* option : command->get_options()) {
      if (option->get_group().empty()) continue;  // Hidden.
      (option->get_positional() ? entry.arguments : entry.options).push_back(entry_for(*option));
    }
  }
  return commands;
}

Command add_generate_command(CLI::App& app) {
  CLI::App* command = app.add_subcommand("generate", "Print the man page, or the completions for a shell");
  const auto kind = std::make_shared<std::string>();
  command->add_option("KIND", *kind, "What to print: man, bash or zsh")
      ->required()
      ->check(CLI::IsMember({"man", "bash", "zsh"}));
  command->footer(R"(Examples:
  source <(pybpfprof generate bash)
  pybpfprof generate zsh > ~/.zfunc/_pybpfprof
  pybpfprof generate man | man -l -)");
  return {
      command, [&app, kind] {
        OutputFile("-").commit((*kind == "man" ? man_page : *kind == "bash" ? bash_completion : zsh_completion)(app));
        return 0;
      }};
}

}  // namespace pybpfprof
