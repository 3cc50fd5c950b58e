#include "cli/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "analysis/function_table.h"
#include "base/text.h"
#include "formats/task_summary.h"
#include "formats/text_report.h"

namespace pybpfprof {
namespace {

using StateTotals = std::array<int64_t, kStateCount>;

StateTotals totals_by_state(const Profile& profile) {
  StateTotals totals{};
  for (const Sample& sample : profile.samples()) {
    totals.at(static_cast<size_t>(sample.key.state)) += weight_of(sample, Measure::threads);
  }
  return totals;
}

std::string states_text(const StateTotals& totals) {
  std::array<size_t, kStateCount> order{};
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t state) { return totals.at(state); });
  const int64_t whole = std::accumulate(totals.begin(), totals.end(), int64_t{0});
  std::vector<std::string> shares;
  for (const size_t state : order) {
    const double share = percent(totals.at(state), whole);
    if (share >= 0.05) shares.push_back(fmt::format("{} {:.1f}%", name_of(static_cast<State>(state)), share));
  }
  return shares.empty() ? "" : fmt::format("States: {}\n", fmt::join(shares, ", "));
}

// The innermost Python line of each stack that held the GIL, whatever markers or native frames are below it.
std::string gil_text(const Profile& profile, int64_t waited) {
  absl::flat_hash_map<FrameId, int64_t> blame;
  for (const Sample& sample : profile.samples()) {
    StackId stack = sample.key.stack;
    if (!sample.weight.gil_blame) continue;
    while (profile[profile[stack].frame].kind != FrameKind::python && profile[stack].caller != StackId{}) {
      stack = profile[stack].caller;
    }
    blame[profile[stack].frame] += sample.weight.gil_blame;
  }
  const int64_t blamed = total_of(profile, Measure::gil_blame);
  if (waited == 0 || blamed == 0) return "";
  const auto worst = std::ranges::max_element(blame, {}, [](const auto& entry) { return entry.second; });
  return fmt::format("Threads waited {} for the GIL; {:.0f}% of it behind {}. See all with --weight {}.\n",
                     format_weight(waited, profile.info), percent(worst->second, std::max(waited, blamed)),
                     printable(frame_text(profile, profile[worst->first])), name_of(Measure::gil_blame));
}

}  // namespace

std::string summary_text(const Profile& profile) {
  const RecordingInfo& info = profile.info;
  std::string text = fmt::format("Recorded {}.\n", describe_recording(profile));
  if (const std::string functions = top_functions_text(profile); !functions.empty()) text += "\n" + functions + "\n";
  if (records_waits(info.mode)) {
    const StateTotals totals = totals_by_state(profile);
    text += states_text(totals) + gil_text(profile, totals.at(static_cast<size_t>(State::gil_wait)));
    text += waiting_tasks_text(profile) + blocked_loops_text(info);
  } else if (info.samples_taken == 0) {
    text += "Python was never on a CPU. To see what it waits for, add --mode wall.\n";
  }
  text += fmt::format("{} samples taken, {} lost.\n", info.samples_taken, lost_samples(info));
  for (const std::string& gap : describe_gaps(info)) text += fmt::format("  {}\n", gap);
  return text;
}

std::string progress_text(const Profile& profile, size_t python_processes) {
  return fmt::format("{:.0f} s: {} samples, {} lost, {} Python process{}. Ctrl-C stops.",
                     to_seconds(profile.info.duration), profile.info.samples_taken, lost_samples(profile.info),
                     python_processes, python_processes == 1 ? "" : "es");
}

}  // namespace pybpfprof
