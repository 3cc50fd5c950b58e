#pragma once

#include "formats/series.h"

namespace pybpfprof {

// An ExportProfilesServiceRequest of opentelemetry-proto 1.10 and 1.11, with a resource for each series.
// `samples` is samples_by_series(), or a part of it; `info` gives their mode, period and time.
std::string encode_otlp(const Profile& profile, std::span<const Sample> samples, const RecordingInfo& info,
                        const Origin& origin, std::string_view profiler_version);

}  // namespace pybpfprof
