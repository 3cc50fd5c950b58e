#include <nlohmann/json.hpp>

#include "base/enum_names.h"
#include "formats/diff_report.h"
#include "formats/diff_summary.h"

namespace pybpfprof {
namespace {

using DiffJson = nlohmann::ordered_json;

constexpr int kDiffJsonVersion = 1;  // Rises when a field is removed or changes its meaning.

DiffJson interval_json(const Interval& interval) {
  return {{"value", interval.value}, {"low", interval.low}, {"high", interval.high}};
}

DiffJson time_change_json(const TimeChange& time) {
  return {{"base", time.base}, {"head", time.head}, {"change", interval_json(time.change)}};
}

DiffJson identity_json(const MatchedFunction& function) {
  return {{"name", function.name}, {"file", function.file}, {"line", function.line}};
}

DiffJson function_change_json(const FunctionChange& change) {
  constexpr EnumNames<FunctionChange::Presence, 3> kPresences{{"both", "new", "gone"}};
  DiffJson json = identity_json(change.function);
  json["presence"] = kPresences.name(change.presence);
  json["self"] = time_change_json(change.self);
  json["total"] = time_change_json(change.total);
  return json;
}

DiffJson finding_json(const Comparison& comparison, const Finding& finding) {
  DiffJson json = function_change_json(comparison.functions[finding.function]);
  json["changed_in"] = finding.with_callees ? "total" : "self";
  json["share_of_total"] = comparison.time_of(finding).change.value / comparison.measured.base;
  json["path"] = DiffJson::array();
  for (const uint32_t index : finding.path) json["path"].push_back(identity_json(comparison.functions[index].function));
  return json;
}

DiffJson budget_json(const BudgetResult& result) {
  const Budget& budget = result.budget;
  return {{"pattern", budget.pattern},
          {"status", name_of(result.status)},
          {budget.growth ? "max_growth" : "max_time", budget.growth ? *budget.growth : *budget.ceiling},
          {"base", result.time.base},
          {"head", result.time.head},
          {budget.growth ? "change" : "head_interval", interval_json(result.time.change)}};
}

}  // namespace

std::string diff_json(const Comparison& comparison) {
  DiffJson json{
      {"version", kDiffJsonVersion},
      {"verdict", name_of(comparison.verdict)},
      {"failed", comparison.fails()},
      {"settled", comparison.settled},
      {"runs_needed", comparison.runs_needed ? DiffJson(*comparison.runs_needed) : DiffJson()},
      {"change", interval_json(comparison.change)},
      {"fail_above", comparison.options.fail_above},
      {"false_alarm_rate", comparison.options.false_alarm_rate},
      {"mode", name_of(comparison.mode)},
      {"unit", comparison.in_seconds ? "seconds" : "samples"},
      {"runs", {{"base", comparison.base_runs}, {"head", comparison.head_runs}}},
      {"interleaved", comparison.options.interleaved},
      {"measured", time_change_json(comparison.measured)},
      {"machine", comparison.machine ? interval_json(*comparison.machine) : DiffJson()},
      {"machine_removed", comparison.machine_removed},
      {"notes", comparison.notes},
      {"culprits", DiffJson::array()},
      {"budgets", DiffJson::array()},
      {"functions", DiffJson::array()},
  };
  for (const Finding& finding : comparison.findings) json["culprits"].push_back(finding_json(comparison, finding));
  for (const BudgetResult& result : comparison.budgets) json["budgets"].push_back(budget_json(result));
  for (const FunctionChange& function : std::span(comparison.functions).subspan(1)) {
    json["functions"].push_back(function_change_json(function));
  }
  return json.dump(2, ' ', true, DiffJson::error_handler_t::replace) + '\n';
}

}  // namespace pybpfprof
