#include <fmt/core.h>

#include "formats/diff_report.h"
#include "formats/diff_summary.h"
#include "formats/escape.h"

namespace pybpfprof {
namespace {

class JunitSuite {
 public:
  enum class Outcome : uint8_t { passed, failed, skipped };

  void add(std::string_view name, Outcome outcome, std::string_view message, std::string_view details) {
    ++tests_;
    cases_ += fmt::format("    <testcase classname=\"pybpfprof\" name=\"{}\">\n", markup_text(name));
    if (outcome == Outcome::failed) {
      ++failures_;
      cases_ +=
          fmt::format("      <failure message=\"{}\">{}</failure>\n", markup_text(message), markup_lines(details));
    } else {
      if (outcome == Outcome::skipped) {
        ++skipped_;
        cases_ += fmt::format("      <skipped message=\"{}\"/>\n", markup_text(message));
      }
      cases_ += fmt::format("      <system-out>{}</system-out>\n", markup_lines(details));
    }
    cases_ += "    </testcase>\n";
  }

  std::string document() const {
    return fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
        "  <testsuite name=\"pybpfprof\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\">\n"
        "{}  </testsuite>\n</testsuites>\n",
        tests_, failures_, skipped_, cases_);
  }

 private:
  std::string cases_;
  int tests_ = 0;
  int failures_ = 0;
  int skipped_ = 0;
};

}  // namespace

// The cases keep their names from build to build, so that a CI server can show each one's history.
std::string diff_junit(const Comparison& comparison) {
  using enum JunitSuite::Outcome;
  const DiffSummary summary(comparison);
  JunitSuite suite;
  suite.add("total",
            comparison.above_limit                            ? failed
            : comparison.verdict == DiffVerdict::inconclusive ? skipped
                                                              : passed,
            summary.verdict + ": " + summary.headline, diff_table(comparison, false));
  for (const DiffSummary::BudgetLine& budget : summary.budgets) {
    using enum BudgetResult::Status;
    suite.add("budget " + budget.pattern,
              budget.status == exceeded ? failed
              : budget.status == kept   ? passed
                                        : skipped,
              budget.text, budget.text + '\n');
  }
  return suite.document();
}

}  // namespace pybpfprof
