#include "analysis/function_table.h"

#include <algorithm>
#include <tuple>

namespace pybpfprof {
namespace {

// The profile's stacks as a tree, without those that weigh nothing. Indexed by stack id; 0 ends a list.
struct WeighedStacks {
  WeighedStacks(const Profile& profile, const std::function<int64_t(const Sample&)>& weight)
      : total(profile.stacks().size()), first_callee(total.size()), next_sibling(total.size()) {
    for (const Sample& sample : profile.samples()) total[index_of(sample.key.stack)] += weight(sample);
    for (uint32_t stack = total.size() - 1; stack > 0; --stack) {
      if (total[stack] == 0) continue;
      const uint32_t caller = index_of(profile.stacks()[stack].caller);
      total[caller] += total[stack];
      next_sibling[stack] = std::exchange(first_callee[caller], stack);
    }
  }

  std::vector<int64_t> total;
  std::vector<uint32_t> first_callee;
  std::vector<uint32_t> next_sibling;
};

}  // namespace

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

  FunctionRow stackless{{FrameKind::marker}};
  for (const Sample& sample : profile.samples()) {
    const uint32_t stack = index_of(sample.key.stack);
    (stack == 0 ? stackless : table.rows[row_of(stack)]).self += weight(sample);
  }
  stackless.total = stackless.self;
  table.rows.push_back(stackless);

  // Depth first, so that each stack is seen once however many samples share it.
  const WeighedStacks tree(profile, weight);
  table.total = tree.total[0];
  std::vector<uint32_t> open_calls(table.rows.size());
  for (uint32_t stack = tree.first_callee[0]; stack != 0;) {
    if (open_calls[row_of(stack)]++ == 0) table.rows[row_of(stack)].total += tree.total[stack];
    uint32_t next = tree.first_callee[stack];
    for (; next == 0 && stack != 0; stack = index_of(profile.stacks()[stack].caller)) {
      --open_calls[row_of(stack)];
      next = tree.next_sibling[stack];
    }
    stack = next;
  }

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
