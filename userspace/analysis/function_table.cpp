#include "analysis/function_table.h"

#include <algorithm>
#include <tuple>

#include "analysis/recursion.h"

namespace pybpfprof {

FunctionTable function_table(const Profile& profile, Measure measure, Granularity granularity) {
  return function_table(
      profile, [=](const Sample& sample) { return weight_of(sample, measure); }, granularity);
}

FunctionTable function_table(const Profile& profile, const std::function<int64_t(const Sample&)>& weight,
                             Granularity granularity) {
  FunctionTable table;
  absl::flat_hash_map<Frame, uint32_t> rows;
  std::vector<uint32_t> row_of_frame;
  for (const Frame& frame : profile.frames()) {
    const auto [entry, added] = rows.try_emplace(at_granularity(frame, granularity), rows.size());
    if (added) table.rows.push_back({entry->first});
    row_of_frame.push_back(entry->second);
  }
  const auto row_of = [&](uint32_t stack) { return row_of_frame[index_of(profile.stacks()[stack].frame)]; };
  const auto caller_of = [&](uint32_t stack) { return index_of(profile.stacks()[stack].caller); };

  std::vector<int64_t> below(profile.stacks().size());
  FunctionRow stackless{{FrameKind::marker}};
  for (const Sample& sample : profile.samples()) {
    const uint32_t stack = index_of(sample.key.stack);
    (stack == 0 ? stackless : table.rows[row_of(stack)]).self += weight(sample);
    below[stack] += weight(sample);
  }
  stackless.total = stackless.self;
  table.rows.push_back(stackless);

  const std::vector<bool> outermost = outermost_calls(below.size(), table.rows.size(), caller_of, row_of);
  for (uint32_t stack = below.size() - 1; stack > 0; --stack) {
    below[caller_of(stack)] += below[stack];
    if (outermost[stack]) table.rows[row_of(stack)].total += below[stack];
  }
  table.total = below[0];

  std::erase_if(table.rows, [](const FunctionRow& row) { return row.total == 0; });
  const auto identity = [&](const Frame& f) {
    return std::tuple(profile[f.name], profile[f.file], f.line, profile[profile[f.library].path], f.offset, f.kind);
  };
  std::ranges::sort(table.rows, [&](const FunctionRow& a, const FunctionRow& b) {
    if (a.self != b.self) return a.self > b.self;
    return a.total != b.total ? a.total > b.total : identity(a.frame) < identity(b.frame);
  });
  return table;
}

void sort_by_total(FunctionTable& table) { std::ranges::stable_sort(table.rows, std::greater{}, &FunctionRow::total); }

}  // namespace pybpfprof
