#include "tui/top_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/function_table.h"
#include "base/text.h"

namespace pybpfprof {
namespace {

struct StateColumn {
  std::string_view title;
  bool (*counts)(State);

  int64_t weight(const Sample& sample) const {
    return counts(sample.key.state) ? weight_of(sample, Measure::threads) : 0;
  }
};

// Only what the mode can tell: a zero would read as "none".
std::vector<StateColumn> state_columns(Mode mode) {
  std::vector<StateColumn> columns;
  if (mode == Mode::cpu || mode == Mode::wall) columns.push_back({"CPU", is_on_cpu});
  if (mode != Mode::off_cpu) columns.push_back({"GIL", [](State state) { return state == State::cpu; }});
  if (records_waits(mode)) {
    columns.push_back({"Wait", [](State state) { return is_waiting(state) && state != State::gil_wait; }});
    columns.push_back({"GILwait", [](State state) { return state == State::gil_wait; }});
  }
  return columns;
}

double elapsed_share(int64_t periods, const RecordingInfo& info) {
  return percent((periods * info.period).count(), info.duration.count());
}

TopTable top_functions(const Profile& profile, Measure measure) {
  TopTable table{{"Self", "Total"}};
  absl::flat_hash_map<Frame, size_t> row_of;
  for (const auto& [frame, self, total] : function_table(profile, measure).rows) {
    row_of[frame] = table.rows.size();
    const std::string name = frame_name(profile, frame);
    const bool has_lines = frame.library == LibraryId{} && frame.file != StringId{};
    const std::string pattern = has_lines
                                    ? literal_pattern(fmt::format("{} ({}", name, profile[frame.file])) + "(:\\d+)?\\)"
                                    : literal_pattern(frame_text(profile, frame));
    table.rows.push_back({{elapsed_share(self, profile.info), elapsed_share(total, profile.info)},
                          printable(name),
                          printable(short_path(frame_place(profile, frame))),
                          {.focus = {"^" + pattern + "$"}}});
  }
  if (measure == Measure::tasks) return table;
  for (const StateColumn& column : state_columns(profile.info.mode)) {
    if (!records_waits(profile.info.mode) && (column.title == "CPU" || profile.info.mode == Mode::gil))
      continue;  // Equals Total.
    table.columns.push_back(column.title);
    for (TopRow& row : table.rows) row.shares.push_back(0);
    for (const FunctionRow& row :
         function_table(profile, [&](const Sample& sample) { return column.weight(sample); }).rows) {
      table.rows[row_of[row.frame]].shares.back() = elapsed_share(row.total, profile.info);
    }
  }
  return table;
}

TopRow owner_row(const Profile& profile, ThreadId thread, TopPage page) {
  const ProcessId id = profile[thread].process;
  const Process& process = profile[id];
  const std::string container = container_text(profile, id);
  if (page == TopPage::threads) {
    return {.name = fmt::format("{} of {}", thread_text(profile, thread), process_text(profile, id)),
            .inside = {.threads = {std::to_string(profile[thread].tid)}}};
  }
  if (page == TopPage::processes) {
    return {.name = process_text(profile, id) + (container.empty() ? "" : " in " + container),
            .inside = {.processes = {std::to_string(process.pid)}}};
  }
  if (container.empty()) return {.name = "no container", .inside = {.containers = {"none"}}};
  return {.name = container, .inside = {.containers = {std::string(profile[process.container])}}};
}

// Processes, threads or containers, each with its busiest function.
TopTable top_owners(const Profile& profile, TopPage page) {
  const std::vector<StateColumn> columns = state_columns(profile.info.mode);
  TopTable table;
  for (const StateColumn& column : columns) table.columns.push_back(column.title);
  absl::flat_hash_map<std::string, size_t> rows_by_name;
  absl::flat_hash_map<ThreadId, size_t> rows_by_thread;
  absl::flat_hash_map<std::pair<size_t, Frame>, int64_t> self_times;
  std::vector<int64_t> busiest;
  for (const Sample& sample : profile.samples()) {
    const auto [known, new_thread] = rows_by_thread.try_emplace(sample.key.thread);
    if (new_thread) {
      TopRow row = owner_row(profile, sample.key.thread, page);
      row.name = printable(row.name);
      row.shares.resize(columns.size());
      known->second = rows_by_name.try_emplace(row.name, table.rows.size()).first->second;
      if (known->second == table.rows.size()) table.rows.push_back(std::move(row));
      busiest.resize(table.rows.size());
    }
    const size_t index = known->second;
    TopRow& row = table.rows[index];
    for (size_t i = 0; i < columns.size(); ++i) row.shares[i] += elapsed_share(columns[i].weight(sample), profile.info);
    const Frame leaf = at_granularity(profile[profile[sample.key.stack].frame], Granularity::function);
    if (const int64_t self = self_times[{index, leaf}] += weight_of(sample, Measure::threads); self > busiest[index]) {
      busiest[index] = self;
      row.detail = printable("mostly " + frame_name(profile, leaf));
    }
  }
  return table;
}

}  // namespace

TopTable top_table(const Profile& profile, TopPage page) {
  if (page == TopPage::tasks) return top_functions(profile, Measure::tasks);
  return page == TopPage::functions ? top_functions(profile, Measure::threads) : top_owners(profile, page);
}

std::string top_totals(const Profile& profile) {
  std::string text;
  for (const StateColumn& column : state_columns(profile.info.mode)) {
    int64_t periods = 0;
    for (const Sample& sample : profile.samples()) periods += column.weight(sample);
    text += fmt::format("{}{} {:.0f}%", text.empty() ? "" : "  ", column.title, elapsed_share(periods, profile.info));
  }
  if (const int64_t periods = total_of(profile, Measure::tasks)) {
    text += fmt::format("  Tasks {:.0f}%", elapsed_share(periods, profile.info));
  }
  return text;
}

}  // namespace pybpfprof
