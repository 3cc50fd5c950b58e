#include <fmt/format.h>

#include "formats/diff_report.h"
#include "formats/diff_summary.h"

namespace pybpfprof {
namespace {

// A code span shows its text as it is: no markup, no link, and no mention of a user.
std::string code_span(std::string_view text) {
  if (text.empty()) return "";
  std::string fence = "`";
  while (text.find(fence) != std::string_view::npos) fence += '`';
  const std::string_view space = fence.size() > 1 ? " " : "";
  return fmt::format("{0}{1}{2}{1}{0}", fence, space, text);
}

// A table is split at each bar before its spans are read. Readers disagree about a bar after a backslash.
std::string code_cell(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    escaped += letter != '|' ? std::string(1, letter) : escaped.ends_with('\\') ? "x7c" : "\\|";
  }
  return code_span(escaped);
}

// A note can quote a recording. Then all of it is shown as code.
std::string note_markdown(const std::string& note) {
  const bool plain =
      note.find_first_of("\\`*_[]<>&@#~$/") == std::string::npos && note.find("www.") == std::string::npos;
  return plain ? note : code_span(note);
}

std::string table_markdown(const DiffSummary::Table& table) {
  std::string text = fmt::format("\n**{}**\n\n| Function | Where | {} |\n|:--|:--|--:|--:|--:|--:|--:|:--|\n",
                                 table.title, fmt::join(DiffSummary::Row::kHeads, " | "));
  for (const DiffSummary::Row& row : table.rows) {
    text += fmt::format("| {}{} | {} | {} |\n", code_cell(row.name), row.remark.empty() ? "" : " (" + row.remark + ")",
                        code_cell(row.place), fmt::join(row.cells, " | "));
  }
  if (table.left_out > 0) text += fmt::format("\nAnd {} more, which the JSON output lists.\n", table.left_out);
  return text;
}

}  // namespace

std::string diff_markdown(const Comparison& comparison) {
  const DiffSummary summary(comparison);
  std::string text = fmt::format("### {}: {}\n\n", summary.verdict, summary.headline);
  for (const auto& [label, fact] : summary.facts) text += fmt::format("- **{}:** {}\n", label, fact);
  for (const DiffSummary::Table& table : summary.tables) text += table_markdown(table);

  if (summary.culprit_path.size() > 1) {
    text += "\n**Where the first one changed most**\n\n";
    for (const std::string& frame : summary.culprit_path) text += fmt::format("1. {}\n", code_span(frame));
  }
  if (!summary.budgets.empty()) text += "\n**Budgets**\n\n| Budget | Status | Result |\n|:--|:--|:--|\n";
  for (const DiffSummary::BudgetLine& budget : summary.budgets) {
    const std::string_view stress = budget.status == BudgetResult::Status::kept ? "" : "**";
    text += fmt::format("| {0} | {1}{2}{1} | {3} |\n", code_cell(budget.pattern), stress, name_of(budget.status),
                        budget.text);
  }
  for (const std::string& note : summary.notes) text += fmt::format("\n> {}\n", note_markdown(note));
  return text;
}

}  // namespace pybpfprof
