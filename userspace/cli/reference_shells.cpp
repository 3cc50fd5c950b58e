#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include "cli/reference.h"

namespace pybpfprof {
namespace {

// Works with and without the bash-completion package.
constexpr const char* kBashScript = R"bash(_pybpfprof() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} command=${COMP_WORDS[1]} options= kind=(-f) i
  COMPREPLY=()
  for ((i = 1; i < COMP_CWORD; i++)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    if declare -F _command_offset >/dev/null; then
      _command_offset $((i + 1))
      return
    fi
    ((i + 1 == COMP_CWORD)) && kind=(-c)
    command=--
    break
  done
  # Bash cuts --mode=wall into three words.
  [[ $word == = ]] && word=
  [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}
  [[ $command == -* && $command != -- ]] && command=record
  ((COMP_CWORD == 1)) && [[ $word != -* ]] && command=
  ((COMP_CWORD == 1)) && [[ $word == -* ]] && command=record options='--version '
  case $command in
    '') kind=(-W '@COMMANDS@') ;;
@CASES@  esac
  [[ $word == -* && $options ]] && kind=(-W "$options")
  [[ ${kind[0]} == -[fd] ]] && compopt -o filenames 2>/dev/null
  mapfile -t COMPREPLY < <(compgen "${kind[@]}" -- "$word")
}
complete -F _pybpfprof pybpfprof
)bash";

constexpr const char* kZshScript = R"zsh(#compdef pybpfprof

_pybpfprof() {
  local command=record dashes=${words[(i)--]}
  local -a commands=(
@COMMANDS@  )
  if (( dashes < CURRENT )); then
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
    return
  elif [[ $words[2] != -* ]]; then
    (( CURRENT == 2 )) && { _describe command commands; return }
    command=$words[2]
    shift words
    (( CURRENT-- ))
  fi
  case $command in
@CASES@  esac
}

if [[ $funcstack[1] == _pybpfprof ]]; then _pybpfprof "$@"; else compdef _pybpfprof pybpfprof; fi
)zsh";

enum class Completion { nothing, choices, files, folders, pids };

Completion completion_of(const OptionEntry& option) {
  if (!option.choices.empty()) return Completion::choices;
  if (option.value == "PID") return Completion::pids;
  if (option.value == "DIR" || option.value == "PATH") return Completion::folders;
  const bool is_input = option.names.empty() && option.value != "COMMAND";
  return is_input || option.value == "FILE" ? Completion::files : Completion::nothing;
}

std::string compgen_arguments(const OptionEntry& option) {
  const std::string arguments[] = {"-W ''", fmt::format("-W '{}'", absl::StrJoin(option.choices, " ")), "-f", "-d",
                                   R"sh(-W "$(cd /proc && echo [0-9]*)")sh"};
  return arguments[static_cast<size_t>(completion_of(option))];
}

std::string bash_case(const CommandEntry& command) {
  std::string names;
  std::string values;
  for (const OptionEntry& option : command.options) {
    names += absl::StrJoin(option.names, " ") + " ";
    if (option.value.empty()) continue;
    values += fmt::format("        {}) kind=({}) ;;\n", absl::StrJoin(option.names, "|"), compgen_arguments(option));
  }
  const bool has_arguments = !command.arguments.empty() && !command.launches();
  return fmt::format("    {})\n      options+='{}'\n      case $before in\n{}        *) kind=({}) ;;\n      esac ;;\n",
                     command.name, names, values,
                     has_arguments ? compgen_arguments(command.arguments.front()) : R"(-W "$options")");
}

std::string zsh_text(const std::string& text) {
  return absl::StrReplaceAll(text,
                             {{"\\", "\\\\"}, {"'", "'\\''"}, {"[", "\\["}, {"]", "\\]"}, {":", "\\:"}, {"\n", " "}});
}

std::string zsh_value(const OptionEntry& option) {
  if (option.value.empty()) return "";
  const std::string actions[] = {" ", fmt::format("({})", absl::StrJoin(option.choices, " ")), "_files", "_files -/",
                                 "_pids"};
  return fmt::format(":{}:{}", zsh_text(option.value), actions[static_cast<size_t>(completion_of(option))]);
}

std::string zsh_case(const CommandEntry& command) {
  std::string text = fmt::format("    {}) _arguments -s", command.name);
  for (const OptionEntry& option : command.options) {
    for (const std::string& name : option.names) {
      const char* joint = option.value.empty() ? "" : name.starts_with("--") ? "=" : "+";
      text += fmt::format(" \\\n      '{}{}{}[{}]{}'", option.repeatable ? "*" : "", name, joint, zsh_text(option.help),
                          zsh_value(option));
    }
  }
  for (const OptionEntry& argument : command.arguments) {
    if (!command.launches())
      text += fmt::format(" \\\n      '{}{}'", argument.repeatable ? "*" : "", zsh_value(argument));
  }
  return text + " ;;\n";
}

}  // namespace

std::string bash_completion(const CLI::App& app) {
  std::string names;
  std::string cases;
  for (const CommandEntry& command : list_commands(app)) {
    names += command.name + " ";
    cases += bash_case(command);
  }
  return absl::StrReplaceAll(kBashScript, {{"@COMMANDS@", names}, {"@CASES@", cases}});
}

std::string zsh_completion(const CLI::App& app) {
  std::string names;
  std::string cases;
  for (const CommandEntry& command : list_commands(app)) {
    names += fmt::format("    '{}:{}'\n", command.name, zsh_text(command.help));
    cases += zsh_case(command);
  }
  return absl::StrReplaceAll(kZshScript, {{"@COMMANDS@", names}, {"@CASES@", cases}});
}

}  // namespace pybpfprof
