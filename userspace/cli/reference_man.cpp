#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>

#include "cli/reference.h"

namespace pybpfprof {
namespace {

constexpr const char* kManEnding = R"(.SH EXIT STATUS
.TP
0
Success.
.TP
1
A regression, from \fBdiff\fR or \fBcompare\fR.
.TP
2
An error, with its cause and remedy on standard error.
.PP
The failure of a launched command is passed on, as 128+N for signal N.
.SH FILES
.TP
.I /etc/pybpfprof/agent.toml
The options of the systemd service \fBpybpfprof\-agent\fR.
)";

// Plain roff turns dashes and quotes into typographic ones, which a shell does not understand.
std::string roff(const std::string& text) {
  return "\\&" + absl::StrReplaceAll(text, {{"\\", "\\e"},
                                            {"-", "\\-"},
                                            {"'", "\\(aq"},
                                            {"`", "\\(ga"},
                                            {"~", "\\(ti"},
                                            {"^", "\\(ha"},
                                            {"\n", "\n\\&"}});
}

std::string man_entry(const OptionEntry& option) {
  std::string head = option.names.empty() ? "" : "\\fB" + roff(absl::StrJoin(option.names, ", ")) + "\\fR";
  const std::string value = option.choices.empty() ? option.value : absl::StrJoin(option.choices, "|");
  if (!value.empty()) head += (head.empty() ? "\\fI" : " \\fI") + roff(value) + "\\fR";
  return fmt::format(".TP\n{}\n{}\n", head, roff(option.help));
}

std::string man_synopsis(const CommandEntry& command) {
  std::string line = fmt::format("\\fBpybpfprof {}\\fR [\\fIOPTIONS\\fR]", command.name);
  if (command.launches()) return line + " [\\-\\- \\fICOMMAND\\fR...]";
  for (const OptionEntry& argument : command.arguments) {
    line += fmt::format(" \\fI{}\\fR{}", roff(argument.value), argument.repeatable ? "..." : "");
  }
  return line;
}

std::string man_section(const CommandEntry& command) {
  std::string text = fmt::format(".SH \"PYBPFPROF {}\"\n{}\n", absl::AsciiStrToUpper(command.name), roff(command.help));
  for (const OptionEntry& argument : command.arguments) text += man_entry(argument);
  std::vector<std::string> groups;
  for (const OptionEntry& option : command.options) {
    const bool is_new = std::ranges::find(groups, option.group) == groups.end();
    if (is_new && option.names.back() != "--help") groups.push_back(option.group);
  }
  for (const std::string& group : groups) {
    text += fmt::format(".SS {}\n", roff(group));
    for (const OptionEntry& option : command.options) text += option.group == group ? man_entry(option) : "";
  }
  return command.footer.empty() ? text : text + fmt::format(".PP\n.nf\n{}\n.fi\n", roff(command.footer));
}

}  // namespace

std::string man_page(const CLI::App& app) {
  const std::vector<CommandEntry> commands = list_commands(app);
  std::string page = ".TH PYBPFPROF 1 \"\" \"pybpfprof " PYBPFPROF_VERSION "\"\n.nh\n.ad l\n";
  page += fmt::format(".SH NAME\npybpfprof \\- {}\n.SH SYNOPSIS\n.nf\n", roff(app.get_description()));
  for (const CommandEntry& command : commands) page += man_synopsis(command) + "\n";
  page += "\\fBpybpfprof \\-\\-version\\fR\n.fi\n.PP\nThe word \\fBrecord\\fR may be left out.\n";
  for (const CommandEntry& command : commands) page += man_section(command);
  return page + kManEnding;
}

}  // namespace pybpfprof
