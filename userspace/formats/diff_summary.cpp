#include "formats/diff_summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "analysis/frame_text.h"
#include "analysis/measure.h"
#include "base/enum_names.h"
#include "formats/escape.h"

namespace pybpfprof {
namespace {

constexpr size_t kMostChangedRows = 12;
constexpr size_t kMostOtherRows = 5;
constexpr size_t kMostPathFrames = 8;

// Keeps a summary within what a pull request's comment may hold.
std::string brief(std::string_view text) { return abridged(text, 300); }

std::string signed_percent(double fraction) {
  const double shown = std::round(fraction * 1000) / 10 + 0.0;  // Adding zero turns -0.0 into 0.0.
  return fmt::format("{:+.{}f}%", shown, std::abs(shown) >= 100 ? 0 : 1);
}

std::string percent_range(const Interval& interval) {
  return fmt::format("{} ({} to {})", signed_percent(interval.value), signed_percent(std::max(interval.low, -1.0)),
                     signed_percent(interval.high));
}

// The folder, with its closing slash, that holds all of the head's own files.
std::string_view checkout_folder(const Comparison& comparison) {
  std::optional<std::string_view> folder;
  for (const FunctionChange& change : comparison.functions) {
    const std::string_view file = change.function.file;
    const bool is_own = change.function.kind == FrameKind::python && file.starts_with('/') && short_path(file) == file;
    if (!is_own || change.total.head == 0) continue;
    const std::string_view shared(file.begin(), std::ranges::mismatch(file, folder.value_or(file)).in1);
    folder = shared.substr(0, shared.rfind('/') + 1);
  }
  return folder == "/" ? "" : folder.value_or("");
}

std::string count_of_runs(size_t runs) { return fmt::format("{} run{}", runs, runs == 1 ? "" : "s"); }

class DiffWording {
 public:
  explicit DiffWording(const Comparison& comparison) : c_(comparison), checkout_(checkout_folder(comparison)) {}

  std::string headline() const {
    std::string change = fmt::format("{} {}", quantity(), percent_range(c_.change));
    const std::string limit = fmt::format("the limit of {:g}%", c_.options.fail_above * 100);
    if (c_.verdict == DiffVerdict::regression)
      return fmt::format("{}, {} {}", change, c_.above_limit ? "above" : "within", limit);
    if (c_.verdict == DiffVerdict::improvement) return change;
    if (c_.verdict == DiffVerdict::no_change) return fmt::format("{}, within {}", change, limit);
    if (c_.options.interleaved && c_.machine_removed && c_.change.high <= c_.options.fail_above) {
      return fmt::format("{} is within {}, but the machine is too noisy to rule out a slowdown of everything alike",
                         change, limit);
    }
    return fmt::format("{}; a slowdown above {} is neither shown nor ruled out", change, limit);
  }

  std::vector<DiffSummary::Fact> facts() const {
    std::vector<DiffSummary::Fact> facts;
    facts.push_back({"Runs", fmt::format("{} of the base and {} of the head{}{}", c_.base_runs, c_.head_runs,
                                         c_.options.interleaved ? ", interleaved" : "", outlook())});
    facts.push_back({"Measured", fmt::format("{} to {} a run: {}", time(c_.measured.base), time(c_.measured.head),
                                             percent_range(c_.measured.change.scaled(1 / c_.measured.base)))});
    if (c_.machine) {
      facts.push_back({"Machine", fmt::format("{} for most functions alike, {}", percent_range(*c_.machine),
                                              c_.machine_removed ? "left out of the verdict" : "not taken out")});
    }
    return facts;
  }

  std::vector<std::string> culprit_path() const {
    std::vector<std::string> frames;
    if (c_.findings.empty()) return frames;
    const std::vector<uint32_t>& path = c_.findings.front().path;
    const size_t skipped = path.size() > kMostPathFrames + 1 ? path.size() - kMostPathFrames : 0;
    if (skipped > 0) frames.push_back(fmt::format("[{} outer frames]", skipped));
    for (const uint32_t index : std::span(path).subspan(skipped)) {
      const MatchedFunction& function = c_.functions[index].function;
      const std::string place = place_of(function);
      frames.push_back(brief(function.name) + (place.empty() ? "" : " (" + place + ")"));
    }
    return frames;
  }

  std::vector<DiffSummary::Table> tables() const {
    std::vector<DiffSummary::Table> tables{
        {"Changed beyond noise"}, {"New or gone"}, {"Largest moves, all within noise"}};
    const auto add = [&](DiffSummary::Table& table, size_t most, uint32_t function, bool with_callees) {
      if (table.rows.size() < most) return table.rows.push_back(row(function, with_callees));
      ++table.left_out;
    };
    std::vector<bool> listed(c_.functions.size());
    for (const Finding& finding : c_.findings) {
      listed[finding.function] = true;
      add(tables[0], kMostChangedRows, finding.function, finding.with_callees);
    }
    for (const uint32_t index : by_size_of_change(&FunctionChange::total)) {
      if (!listed[index] && c_.functions[index].presence != FunctionChange::Presence::both) {
        add(tables[1], kMostOtherRows, index, true);
      }
    }
    if (c_.findings.empty() && c_.verdict != DiffVerdict::no_change) {
      for (const uint32_t index : by_size_of_change(&FunctionChange::self)) {
        const Interval& change = c_.functions[index].self.change;
        if (change.value != 0 && !change.excludes_zero()) add(tables[2], kMostOtherRows, index, false);
      }
      tables[2].left_out = 0;
    }
    std::erase_if(tables, [](const DiffSummary::Table& table) { return table.rows.empty(); });
    return tables;
  }

  std::string budget_text(const BudgetResult& result) const {
    const TimeChange& times = result.time;
    if (result.status == BudgetResult::Status::unmatched)
      return "no sampled function has this name or is in this module";
    if (result.budget.ceiling) {
      return fmt::format("{} a run ({} to {}), budget {}", time(times.head), time(std::max(times.change.low, 0.0)),
                         time(times.change.high), time(*result.budget.ceiling));
    }
    return fmt::format("{} to {}: {}, budget +{:g}%", time(times.base), time(times.head),
                       times.base > 0 ? percent_range(times.change.scaled(1 / times.base)) : "new",
                       *result.budget.growth * 100);
  }

 private:
  std::string place_of(const MatchedFunction& function) const {
    std::string_view path = short_path(function.file);
    if (path.starts_with(checkout_)) path.remove_prefix(checkout_.size());
    return function.line > 0 && !path.empty() ? fmt::format("{}:{}", brief(path), function.line) : brief(path);
  }

  std::string_view quantity() const { return c_.in_seconds ? describe(c_.mode) : "samples"; }

  std::string outlook() const {
    if (c_.runs_needed) return fmt::format("; about {} a side would settle it", count_of_runs(*c_.runs_needed));
    // One run cannot show what more runs would do.
    if (c_.verdict != DiffVerdict::inconclusive || c_.settled || std::min(c_.base_runs, c_.head_runs) == 1) return "";
    return c_.options.interleaved ? "; no number of runs would settle so small a limit"
                                  : "; more stored runs would not settle it, but interleaved ones can";
  }

  std::string time(double value) const {
    if (!c_.in_seconds) return fmt::format("{:.0f}", value + 0.0);
    constexpr double kLongest = 9e9;  // Seconds that a Duration holds. An interval from two runs can be wider.
    return format_duration(Duration(std::llround(std::clamp(value, -kLongest, kLongest) * 1e9)));
  }

  std::string signed_time(double value) const { return (value < 0 ? "-" : "+") + time(std::abs(value)); }

  DiffSummary::Row row(uint32_t index, bool with_callees) const {
    constexpr EnumNames<FunctionChange::Presence, 3> kRemarks{{"", "new", "gone"}};
    const FunctionChange& function = c_.functions[index];
    const TimeChange& times = with_callees ? function.total : function.self;
    return {{time(times.base), time(times.head), signed_time(times.change.value),
             fmt::format("{} to {}", signed_time(times.change.low), signed_time(times.change.high)),
             signed_percent(times.change.value / c_.measured.base), with_callees ? "total" : "self"},
            brief(function.function.name),
            place_of(function.function),
            std::string(kRemarks.name(function.presence))};
  }

  std::vector<uint32_t> by_size_of_change(TimeChange FunctionChange::*which) const {
    std::vector<uint32_t> indexes(c_.functions.size() - 1);
    std::iota(indexes.begin(), indexes.end(), 1);
    std::ranges::stable_sort(indexes, std::greater{},
                             [&](uint32_t index) { return std::abs((c_.functions[index].*which).change.value); });
    return indexes;
  }

  const Comparison& c_;
  std::string_view checkout_;
};

}  // namespace

DiffSummary::DiffSummary(const Comparison& comparison) {
  constexpr EnumNames<DiffVerdict, 4> kTitles{{"Regression", "Improvement", "No change", "Inconclusive"}};
  const DiffWording wording(comparison);
  verdict = kTitles.name(comparison.verdict);
  headline = wording.headline();
  if (comparison.fails() && !comparison.above_limit) {
    headline = fmt::format("the total alone would pass. {}: {}", verdict, headline);
    verdict = "Over budget";
  }
  facts = wording.facts();
  culprit_path = wording.culprit_path();
  tables = wording.tables();
  for (const BudgetResult& result : comparison.budgets) {
    budgets.push_back({result.status, brief(result.budget.pattern), wording.budget_text(result)});
  }
  for (const std::string& note : comparison.notes) notes.push_back(brief(note));
}

std::string_view name_of(DiffVerdict verdict) {
  return EnumNames<DiffVerdict, 4>{{"regression", "improvement", "no_change", "inconclusive"}}.name(verdict);
}

std::string_view name_of(BudgetResult::Status status) {
  return EnumNames<BudgetResult::Status, 4>{{"kept", "exceeded", "undecided", "unmatched"}}.name(status);
}

}  // namespace pybpfprof
