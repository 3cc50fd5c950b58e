#include "analysis/comparability.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/measure.h"
#include "base/error.h"

namespace pybpfprof {
namespace {

using Side = std::span<const Profile>;

void check_side(Side side, std::string_view name, const RecordingInfo& first) {
  for (const Profile& profile : side) {
    if ((profile.info.period == Duration{}) != (first.period == Duration{})) {
      throw Error("some runs hold times, and others only counts of samples at an unknown rate",
                  "Folded stacks do not keep their rate. Compare the .pb.gz files of both sides.");
    }
    if (profile.info.mode != first.mode) {
      throw Error(fmt::format("the base was recorded with --mode {}, but a run of the {} with --mode {}",
                              name_of(first.mode), name, name_of(profile.info.mode)),
                  "They measure different kinds of time. Record every run in the same mode.");
    }
    if (total_of(profile, Measure::threads) <= 0) {
      throw Error(fmt::format("a run of the {} has no samples", name),
                  "Give the program more work, or record with --mode wall if it mostly waits.");
    }
  }
}

bool has_frames(Side side, FrameKind kind) {
  return std::ranges::any_of(side, [&](const Profile& profile) {
    return std::ranges::find(profile.frames(), kind, &Frame::kind) != profile.frames().end();
  });
}

bool has_exact_totals(Side side) {
  return std::ranges::all_of(side, [](const Profile& profile) {
    return profile.info.exact_cpu_time > Duration{} && profile.info.period > Duration{};
  });
}

// "3.12" of "3.12.4".
std::set<std::string_view> python_releases(Side side) {
  std::set<std::string_view> releases;
  for (const Profile& profile : side) {
    for (const Process& process : profile.processes()) {
      const std::string_view version = profile[process.python_version];
      if (!version.empty()) releases.insert(version.substr(0, version.find('.', version.find('.') + 1)));
    }
  }
  return releases;
}

void note_losses(Side side, std::string_view name, std::vector<std::string>& notes) {
  constexpr double kNotableLoss = 0.01;
  double taken = 0;
  double lost = 0;
  std::map<std::string_view, uint64_t> reasons;
  std::set<std::string> skipped;
  for (const Profile& profile : side) {
    taken += profile.info.samples_taken;
    lost += lost_samples(profile.info);
    for (const auto& [reason, count] : profile.info.lost) reasons[reason] += count;
    for (const SkippedProcess& process : profile.info.skipped) skipped.insert(process.reason);
  }
  if (taken > 0 && lost > kNotableLoss * taken) {
    const auto largest = std::ranges::max_element(reasons, {}, [](const auto& reason) { return reason.second; });
    notes.push_back(fmt::format("The {} lost {:.1f}% of its samples. The main reason: {}.", name, 100 * lost / taken,
                                largest->first));
  }
  if (!skipped.empty())
    notes.push_back(fmt::format("A process of the {} was not profiled: {}", name, *skipped.begin()));
}

}  // namespace

CommonGround find_common_ground(Side base, Side head) {
  const RecordingInfo& first = base.front().info;
  check_side(base, "base", first);
  check_side(head, "head", first);

  CommonGround ground;
  const auto both_or_neither = [&](FrameKind kind, std::string_view name) {
    if (has_frames(base, kind) == has_frames(head, kind)) return true;
    ground.notes.push_back(
        fmt::format("Only one side has {} frames, so their time is counted in their callers.", name));
    return false;
  };
  ground.match.native = both_or_neither(FrameKind::native, "native");
  ground.match.kernel = both_or_neither(FrameKind::kernel, "kernel");
  ground.match.exact_totals = first.mode == Mode::cpu && has_exact_totals(base) && has_exact_totals(head);

  if (first.period == Duration{}) {
    ground.notes.emplace_back(
        "These files hold counts of samples. Both sides are taken to have one rate and one mode.");
  } else if (first.mode == Mode::cpu && !ground.match.exact_totals) {
    ground.notes.emplace_back(
        "Totals are counted from samples: only the recording of a whole command has exact CPU time.");
  }
  const auto base_releases = python_releases(base);
  const auto head_releases = python_releases(head);
  if (!base_releases.empty() && !head_releases.empty() && base_releases != head_releases) {
    ground.notes.push_back(fmt::format("The base ran on Python {} and the head on {}, which can change every function.",
                                       fmt::join(base_releases, " and "), fmt::join(head_releases, " and ")));
  }
  note_losses(base, "base", ground.notes);
  note_losses(head, "head", ground.notes);
  return ground;
}

}  // namespace pybpfprof
