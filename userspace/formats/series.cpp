#include "formats/series.h"

#include <algorithm>

namespace pybpfprof {

SeriesKey series_of(const Profile& profile, const Sample& sample) {
  const Process& process = profile[profile[sample.key.thread].process];
  return {process.service == StringId{} ? process.name : process.service, process.container, process.pod,
          process.python_version};
}

std::string_view service_of(const Profile& profile, const SeriesKey& series) {
  return series.service == StringId{} ? "unknown_service" : profile[series.service];
}

std::vector<Sample> samples_by_series(const Profile& profile) {
  std::vector<Sample> samples = profile.samples();
  std::ranges::stable_sort(samples, {}, [&](const Sample& sample) { return series_of(profile, sample); });
  return samples;
}

std::vector<std::span<const Sample>> series_runs(const Profile& profile, std::span<const Sample> samples) {
  std::vector<std::span<const Sample>> runs;
  while (!samples.empty()) {
    const SeriesKey series = series_of(profile, samples.front());
    const auto end = std::ranges::find_if(samples, [&](const Sample& s) { return series_of(profile, s) != series; });
    runs.emplace_back(samples.begin(), end);
    samples = {end, samples.end()};
  }
  return runs;
}

}  // namespace pybpfprof
