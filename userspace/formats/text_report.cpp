#include "formats/text_report.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "analysis/function_table.h"
#include "analysis/profile_copier.h"
#include "base/text.h"
#include "formats/task_summary.h"

namespace pybpfprof {
namespace {

std::string share_columns(int64_t periods, int64_t total, const RecordingInfo& info) {
  return fmt::format("{:>9} {:5.1f}%", format_weight(periods, info), percent(periods, total));
}

std::string column_heads(std::string_view first, std::string_view second) {
  return fmt::format("{:>16} {:>16}  Function\n", first, second);
}

std::string rows_text(const Profile& profile, std::span<const FunctionRow> rows, int64_t total) {
  std::string text;
  for (const FunctionRow& row : rows) {
    text += fmt::format("{} {}  {}\n", share_columns(row.self, total, profile.info),
                        share_columns(row.total, total, profile.info), printable(short_frame_text(profile, row.frame)));
  }
  return text;
}

// "sleep 60.0%, cpu 40.0%", where there is more than one state.
std::string state_shares(const Profile& profile) {
  std::vector<std::pair<int64_t, State>> states(kStateCount);
  int64_t total = 0;
  for (const Sample& sample : profile.samples()) {
    auto& [periods, state] = states[static_cast<size_t>(sample.key.state)];
    state = sample.key.state;
    periods += weight_of(sample, Measure::threads);
    total += weight_of(sample, Measure::threads);
  }
  std::erase_if(states, [](const auto& entry) { return entry.first == 0 || entry.second == State::unknown; });
  std::ranges::sort(states, std::greater{});
  std::string text;
  for (const auto& [periods, state] : states) {
    if (periods == total && !is_waiting(state)) break;
    text += fmt::format("{}{} {:.1f}%", text.empty() ? "" : ", ", name_of(state), percent(periods, total));
  }
  return text;
}

void write_head(std::ostream& out, const Profile& profile) {
  if (const std::string recording = describe_recording(profile); !recording.empty()) out << recording << '\n';
  for (const std::string& line : describe_gaps(profile.info)) out << line << '\n';
  out << blocked_loops_text(profile.info);
}

// Returns the total.
int64_t write_total(std::ostream& out, const Profile& profile, Measure measure) {
  const int64_t total = total_of(profile, measure);
  const std::string states = measure == Measure::threads ? state_shares(profile) : "";
  if (measure == Measure::tasks) out << '\n';
  out << fmt::format("Total {}: {}{}\n", describe(measure, profile.info), format_weight(total, profile.info),
                     states.empty() ? "" : " (" + states + ")");
  return total;
}

void write_rows(std::ostream& out, const Profile& profile, FunctionTable table, const ViewOptions& view) {
  if (view.by_total) sort_by_total(table);
  const size_t shown = view.rows == 0 ? table.rows.size() : std::min(view.rows, table.rows.size());
  out << '\n' << column_heads("Self", "Total") << rows_text(profile, std::span(table.rows).first(shown), table.total);
  if (const size_t more = table.rows.size() - shown)
    out << fmt::format("{:35}and {} more; --limit 0 shows all\n", "", more);
}

struct SampleGroup {
  std::string title;
  int64_t total = 0;
  std::vector<Sample> samples;
};

// Heaviest first.
std::vector<SampleGroup> sample_groups(const Profile& profile, const std::vector<Group>& by, Measure measure) {
  std::vector<SampleGroup> groups;
  absl::flat_hash_map<std::string, size_t> by_title;
  absl::flat_hash_map<SampleKey, size_t> by_labels;
  for (const Sample& sample : profile.samples()) {
    if (weight_of(sample, measure) == 0) continue;
    const auto [entry, added] = by_labels.try_emplace(SampleKey{{}, sample.key.thread, sample.key.state});
    if (added) {
      std::string title;
      for (const Group group : by)
        title.append(title.empty() ? "" : " ").append(group_text(profile, sample.key, group));
      entry->second = by_title.try_emplace(title, groups.size()).first->second;
      if (entry->second == groups.size()) groups.push_back({title});
    }
    groups[entry->second].total += weight_of(sample, measure);
    groups[entry->second].samples.push_back(sample);
  }
  std::ranges::stable_sort(groups, std::greater{}, &SampleGroup::total);
  return groups;
}

}  // namespace

std::string top_functions_text(const Profile& profile, size_t rows, Measure measure) {
  FunctionTable table = function_table(profile, measure);
  if (table.rows.empty()) return "";
  const auto idle = std::ranges::find(table.rows, 0, &FunctionRow::self);
  const size_t leaders = std::min<size_t>(rows, idle - table.rows.begin());
  std::string text =
      column_heads("Self", "Total") + rows_text(profile, std::span(table.rows).first(leaders), table.total);

  // Frameworks and start-up code are on every stack. The user's own callers are what tells something.
  table.rows.erase(table.rows.begin(), table.rows.begin() + leaders);
  std::erase_if(table.rows, [&](const FunctionRow& row) {
    return category_of(profile, row.frame) != Category::own || percent(row.total, table.total) < 5;
  });
  sort_by_total(table);
  table.rows.resize(std::min(table.rows.size(), rows / 2));
  return text + rows_text(profile, table.rows, table.total);
}

std::string describe_recording(const Profile& profile) {
  const RecordingInfo& info = profile.info;
  std::string text = printable(info.target);
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : ", ") + part; };
  if (info.period != Duration{}) {
    add(fmt::format("{} mode", name_of(info.mode)));
    // Files of other tools can have a period of 1 ns, which says nothing about their rate.
    if (info.period >= std::chrono::microseconds(10)) text += fmt::format(" at {:.0f} Hz", 1 / to_seconds(info.period));
    if (info.duration != Duration{}) text += " for " + format_duration(info.duration);
  }
  if (const size_t count = sampled_processes(profile); count > 1) add(fmt::format("{} processes", count));
  return text;
}

size_t sampled_processes(const Profile& profile) {
  absl::flat_hash_set<ProcessId> processes;
  for (const Sample& sample : profile.samples()) processes.insert(profile[sample.key.thread].process);
  return processes.size();
}

std::vector<std::string> describe_gaps(const RecordingInfo& info) {
  constexpr size_t kMostSkipped = 10;
  std::vector<std::string> lines;
  for (const auto& [word, counts] : {std::pair("Lost", &info.lost), std::pair("Incomplete", &info.degraded)}) {
    for (const auto& [reason, count] : *counts) {
      if (count == 0) continue;
      lines.push_back(fmt::format("{}: {} of {} samples ({})", word, count, info.samples_taken, reason));
    }
  }
  for (const SkippedProcess& process : std::span(info.skipped).first(std::min(info.skipped.size(), kMostSkipped))) {
    lines.push_back(fmt::format("Skipped: pid {} {} ({})", process.pid, process.name, process.reason));
  }
  if (info.skipped.size() > kMostSkipped) {
    lines.push_back(fmt::format("Skipped: {} more processes", info.skipped.size() - kMostSkipped));
  }
  for (const std::string& note : info.notes) lines.push_back("Note: " + note);
  for (std::string& line : lines) line = printable(line);
  return lines;
}

void write_table(std::ostream& out, const Profile& profile, const ViewOptions& view) {
  write_head(out, profile);
  const Granularity granularity = view.granularity.value_or(Granularity::function);
  for (const Measure measure : view.measures(profile)) {
    const int64_t total = write_total(out, profile, measure);
    if (total == 0) continue;
    if (!view.by || view.by->empty()) {
      write_rows(out, profile, function_table(profile, measure, granularity), view);
      continue;
    }
    for (const SampleGroup& group : sample_groups(profile, *view.by, measure)) {
      out << fmt::format("\n{}: {}, {:.1f}%", printable(group.title), format_weight(group.total, profile.info),
                         percent(group.total, total));
      Profile part;  // A table costs as much as its whole profile, and there can be a group for each sample.
      part.info.period = profile.info.period;
      ProfileCopier copier(profile, part);
      for (const auto& [key, weight] : group.samples) part.add({copier.copy(key.stack), {}, key.state}, weight);
      write_rows(out, part, function_table(part, measure, granularity), view);
    }
  }
}

void write_tree(std::ostream& out, const Profile& profile, const ViewOptions& view) {
  write_head(out, profile);
  for (const Measure measure : view.measures(profile)) {
    const int64_t total = write_total(out, profile, measure);
    if (total == 0) continue;
    const CallPaths paths(profile, view.path_options(profile, measure));
    const int64_t smallest = std::llround(std::ceil(total * view.min_percent / 100));
    out << '\n' << column_heads("Total", "Self");
    for (const CallNode& node : call_tree(paths, measure, smallest, SiblingOrder::heaviest_first)) {
      const PathFrame& frame = paths.frames()[node.frame];
      out << fmt::format(
          "{} {}  {:{}}{}\n", share_columns(node.total, total, profile.info),
          share_columns(node.self, total, profile.info), "", node.depth,
          printable(frame.frame.kind == FrameKind::marker ? frame.text : short_frame_text(profile, frame.frame)));
    }
  }
}

}  // namespace pybpfprof
