#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/comparison.h"

namespace pybpfprof {

// A comparison in words, so that every format says the same. All text is printable(); each writer escapes the rest.
struct DiffSummary {
  struct Fact {
    std::string label;
    std::string text;
  };

  struct Row {
    static constexpr std::array<std::string_view, 6> kHeads{"Base", "Head", "Change", "Interval", "Of total", "Time"};

    std::array<std::string, kHeads.size()> cells;
    std::string name;
    std::string place;
    std::string remark;  // "new", "gone" or nothing.
  };

  struct Table {
    std::string title;
    std::vector<Row> rows;
    size_t left_out = 0;
  };

  struct BudgetLine {
    BudgetResult::Status status;
    std::string pattern;
    std::string text;
  };

  explicit DiffSummary(const Comparison& comparison);

  std::string verdict;   // "Regression".
  std::string headline;  // What follows it.
  std::vector<Fact> facts;
  std::vector<std::string> culprit_path;  // Of the first finding, root first. A long one is shortened.
  std::vector<Table> tables;              // None is empty.
  std::vector<BudgetLine> budgets;
  std::vector<std::string> notes;
};

// The words of the JSON output.
std::string_view name_of(DiffVerdict verdict);
std::string_view name_of(BudgetResult::Status status);

}  // namespace pybpfprof
