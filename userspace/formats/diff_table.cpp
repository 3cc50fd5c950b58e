#include <fmt/core.h>

#include <algorithm>

#include "formats/diff_report.h"
#include "formats/diff_summary.h"

namespace pybpfprof {
namespace {

using ColumnWidths = std::array<size_t, DiffSummary::Row::kHeads.size()>;

// All tables share them, so that their columns line up.
ColumnWidths diff_column_widths(const DiffSummary& summary) {
  ColumnWidths widths{};
  for (size_t column = 0; column < widths.size(); ++column) {
    widths[column] = DiffSummary::Row::kHeads[column].size();
    for (const DiffSummary::Table& table : summary.tables) {
      for (const DiffSummary::Row& row : table.rows)
        widths[column] = std::max(widths[column], row.cells[column].size());
    }
  }
  return widths;
}

template <typename Cells>
std::string aligned_cells(const Cells& cells, const ColumnWidths& widths) {
  std::string line;
  for (size_t column = 0; column < widths.size(); ++column)
    line += fmt::format("  {:>{}}", cells[column], widths[column]);
  return line;
}

std::string_view verdict_colour(const Comparison& comparison) {
  constexpr std::string_view kRed = "\033[1;31m";
  constexpr std::string_view kGreen = "\033[1;32m";
  constexpr std::string_view kYellow = "\033[1;33m";
  if (comparison.fails()) return kRed;
  return comparison.verdict == DiffVerdict::improvement || comparison.verdict == DiffVerdict::no_change ? kGreen
                                                                                                        : kYellow;
}

}  // namespace

std::string diff_table(const Comparison& comparison, bool coloured) {
  const DiffSummary summary(comparison);
  std::string text =
      coloured ? fmt::format("{}{}\033[0m", verdict_colour(comparison), summary.verdict) : summary.verdict;
  text += fmt::format(": {}\n", summary.headline);
  for (const auto& [label, fact] : summary.facts) text += fmt::format("  {:<9} {}\n", label, fact);

  const ColumnWidths widths = diff_column_widths(summary);
  for (const DiffSummary::Table& table : summary.tables) {
    text += fmt::format("\n{}\n{}  Function\n", table.title, aligned_cells(DiffSummary::Row::kHeads, widths));
    for (const DiffSummary::Row& row : table.rows) {
      text += fmt::format("{}  {}", aligned_cells(row.cells, widths), row.name);
      if (!row.place.empty()) text += fmt::format(" ({})", row.place);
      text += row.remark.empty() ? "\n" : fmt::format(", {}\n", row.remark);
    }
    if (table.left_out > 0) text += fmt::format("  and {} more, which the JSON output lists\n", table.left_out);
  }

  if (summary.culprit_path.size() > 1) {
    text += "\nWhere the first one changed most\n";
    for (const std::string& frame : summary.culprit_path) text += fmt::format("  {}\n", frame);
  }
  if (!summary.budgets.empty()) text += "\nBudgets\n";
  for (const DiffSummary::BudgetLine& budget : summary.budgets) {
    text += fmt::format("  {:<9} {}: {}\n", name_of(budget.status), budget.pattern, budget.text);
  }
  if (!summary.notes.empty()) text += '\n';
  for (const std::string& note : summary.notes) text += fmt::format("Note: {}\n", note);
  return text;
}

}  // namespace pybpfprof
