#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace pybpfprof {

// What every sample of an agent is labelled with.
struct Origin {
  std::string host;
  std::map<std::string, std::string> labels;
};

// The labels by which servers index profiles. Pids and threads are not among them: there is no end to those.
struct SeriesKey {
  StringId service{};
  StringId container{};
  StringId pod{};
  StringId python_version{};

  auto operator<=>(const SeriesKey&) const = default;
};

// Servers need a service, so a process without one gives its name.
SeriesKey series_of(const Profile& profile, const Sample& sample);
std::string_view service_of(const Profile& profile, const SeriesKey& series);

std::vector<Sample> samples_by_series(const Profile& profile);

// Cuts such samples where the series changes.
std::vector<std::span<const Sample>> series_runs(const Profile& profile, std::span<const Sample> samples);

}  // namespace pybpfprof
