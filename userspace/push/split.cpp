#include "push/split.h"

#include "formats/series.h"

namespace pybpfprof {
namespace {

constexpr size_t kMaxStacksPerRequest = 16000;  // Pyroscope's default, on either protocol.

// Pyroscope's older storage takes profiles of one series and one millisecond for replicas, and counts only one.
RecordingInfo info_of_part(const RecordingInfo& window, size_t part) {
  const Duration delay = std::chrono::milliseconds(part);
  return {.mode = window.mode,
          .period = window.period,
          .start = window.start + delay,
          .duration = std::max<Duration>(window.duration - delay, window.period)};
}

void add_parts(std::vector<Request>& requests, const RecordingInfo& info, std::span<const Sample> samples,
               size_t max_bytes, const PartEncoder& encode) {
  if (samples.size() <= kMaxStacksPerRequest) {
    if (Encoded part = encode(samples, info_of_part(info, requests.size()));
        part.plain_bytes <= max_bytes || samples.size() == 1) {
      Request& request = requests.emplace_back(Request{std::move(part.body)});
      for (const Sample& sample : samples) request.samples += sample.weight.periods;
      return;
    }
  }
  add_parts(requests, info, samples.first(samples.size() / 2), max_bytes, encode);
  add_parts(requests, info, samples.subspan(samples.size() / 2), max_bytes, encode);
}

}  // namespace

std::vector<Request> split_into_requests(const Profile& window, size_t max_bytes, const PartEncoder& encode) {
  std::vector<Request> requests;
  if (!window.samples().empty()) add_parts(requests, window.info, samples_by_series(window), max_bytes, encode);
  return requests;
}

}  // namespace pybpfprof
