#include "analysis/merge.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/measure.h"
#include "analysis/profile_copier.h"
#include "analysis/source_excerpt.h"
#include "base/error.h"

namespace pybpfprof {
namespace {

// Carries each rounding error over to the next weight, so that the total is kept.
class WeightScale {
 public:
  explicit WeightScale(double factor = 1) : factor_(factor) {}

  int64_t operator()(int64_t periods) {
    if (factor_ == 1 || periods == 0) return periods;
    const double exact = periods * factor_ + carry_;
    const int64_t rounded = std::llround(exact);
    carry_ = exact - rounded;
    return rounded;
  }

 private:
  double factor_;
  double carry_ = 0;
};

bool is_blank(const Profile& profile) {
  return profile.samples().empty() && profile.info.period == Duration{} && profile.info.samples_taken == 0;
}

template <typename T, typename KeyOf>
void append_new(std::vector<T>& into, const std::vector<T>& from, const KeyOf& key_of) {
  constexpr size_t kMostListed = 1000;  // A week of windows must not add up to more than a reader accepts.
  for (auto item = from.begin(); item != from.end() && into.size() < kMostListed; ++item) {
    if (std::ranges::find(into, key_of(*item), key_of) == into.end()) into.push_back(*item);
  }
}

void merge_blocked_loops(std::vector<BlockedLoop>& into, const std::vector<BlockedLoop>& from) {
  for (const BlockedLoop& loop : from) {
    const auto same = std::ranges::find_if(
        into, [&](const BlockedLoop& known) { return known.state == loop.state && known.frames == loop.frames; });
    (same == into.end() ? into.emplace_back() : *same).add(loop);
  }
  std::ranges::stable_sort(into, std::greater(), &BlockedLoop::total);
  into.resize(std::min(into.size(), BlockedLoop::kMostKept));
}

void merge_info(RecordingInfo& into, const RecordingInfo& from, double factor) {
  const auto scaled = [&](uint64_t count) { return static_cast<uint64_t>(std::llround(count * factor)); };
  into.duration = std::min(into.duration + from.duration, Duration::max() / 4);
  if (into.target != from.target) into.target = "several targets";
  into.exact_cpu_time = into.exact_cpu_time && from.exact_cpu_time
                            ? std::optional(std::min(*into.exact_cpu_time + *from.exact_cpu_time, Duration::max() / 4))
                            : std::nullopt;
  into.samples_taken += scaled(from.samples_taken);
  for (const auto& [reason, count] : from.lost) into.lost[reason] += scaled(count);
  for (const auto& [reason, count] : from.degraded) into.degraded[reason] += scaled(count);
  append_new(into.skipped, from.skipped,
             [](const SkippedProcess& process) { return std::pair(process.pid, process.name); });
  append_new(into.notes, from.notes, std::identity{});
  merge_blocked_loops(into.blocked_loops, from.blocked_loops);
}

// Returns how much later `from` starts than the merged profile.
Duration align_starts(Profile& into, const Profile& from) {
  constexpr std::chrono::system_clock::time_point kUnknown;
  if (from.info.start == kUnknown) return {};
  if (into.info.start == kUnknown) into.info.start = from.info.start;
  if (from.info.start < into.info.start) {
    for (TimelineSpan& span : into.timeline) span.start += into.info.start - from.info.start;
    into.info.start = from.info.start;
  }
  return from.info.start - into.info.start;
}

// A profile with nothing in it yet, which takes on the rest of `info` from the first that is merged into it.
Profile blank_like(const RecordingInfo& info, Duration period) {
  Profile blank;
  blank.info = {.mode = info.mode, .period = period, .target = info.target, .exact_cpu_time = Duration{}};
  return blank;
}

void add_scaled(Profile& into, const Profile& from) {
  const Duration period = into.info.period;
  const double factor = period == Duration{} ? 1 : to_seconds(from.info.period) / to_seconds(period);
  for (const Measure measure : {Measure::threads, Measure::tasks, Measure::gil_blame}) {
    if (total_of(into, measure) + total_of(from, measure) * factor > static_cast<double>(max_total_periods(period))) {
      throw Error("the profiles together hold more time than can be counted", "Merge fewer of them at once.");
    }
  }
  merge_info(into.info, from.info, factor);

  ProfileCopier copier(from, into);
  WeightScale threads(factor);
  WeightScale tasks(factor);
  WeightScale blame(factor);
  for (const auto& [key, weight] : from.samples()) {
    into.add(copier.copy(key), {(key.state == State::task ? tasks : threads)(weight.periods), blame(weight.gil_blame)});
  }

  const Duration offset = align_starts(into, from);
  for (const TimelineSpan& span : from.timeline) {
    into.timeline.push_back({copier.copy(span.key), span.start + offset, span.length});
  }
  for (const auto& [file, text] : from.sources) into.sources[file] = merge_excerpts(into.sources[file], text);
}

}  // namespace

int64_t max_total_periods(Duration period) {
  return std::min(int64_t{1} << 53, Duration::max().count() / std::max<int64_t>(period.count(), 1));
}

void merge(Profile& into, const Profile& from) {
  if (is_blank(from)) return;
  if (is_blank(into)) into = blank_like(from.info, from.info.period);

  const Duration shorter = std::min(into.info.period, from.info.period);
  if (shorter != Duration{} && into.info.mode != from.info.mode) {
    throw Error(fmt::format("a recording in {} mode cannot be merged with one in {} mode", name_of(from.info.mode),
                            name_of(into.info.mode)),
                "Their times mean different things. Report on each mode by itself.");
  }
  if (into.info.period != from.info.period) {
    if (shorter != into.info.period) {
      Profile rescaled = blank_like(into.info, shorter);
      add_scaled(rescaled, into);
      into = std::move(rescaled);
    }
    append_new(into.info.notes,
               {shorter == Duration{} ? "Some inputs do not tell their sampling rate, so counts were added as they are."
                                      : "The inputs have different sampling rates. Counts were scaled to the highest."},
               std::identity{});
  }
  add_scaled(into, from);
}

}  // namespace pybpfprof
