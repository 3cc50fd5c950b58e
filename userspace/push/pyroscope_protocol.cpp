#include <protozero/pbf_writer.hpp>

#include "analysis/profile_copier.h"
#include "formats/gzip.h"
#include "formats/pprof.h"
#include "push/labels.h"
#include "push/protocol.h"
#include "push/split.h"

namespace pybpfprof {
namespace {

// Field numbers of push/v1/push.proto and types/v1/types.proto.
// clang-format off
struct PushField { enum { series = 1 }; };
struct SeriesField { enum { label = 1, sample }; };
struct LabelPairField { enum { name = 1, value }; };
struct RawSampleField { enum { raw_profile = 1 }; };
// clang-format on

std::map<std::string, std::string_view> series_labels(const Profile& window, const SeriesKey& series,
                                                      const Origin& origin) {
  const Mode mode = window.info.mode;
  std::map<std::string, std::string_view> labels{{"__name__", mode == Mode::cpu ? "process_cpu" : sample_type_of(mode)},
                                                 {"service_name", service_of(window, series)},
                                                 {"host", origin.host},
                                                 {"container", window[series.container]},
                                                 {"pod", window[series.pod]},
                                                 {"python_version", window[series.python_version]}};
  for (const auto& [name, value] : origin.labels) labels.emplace(pyroscope_label_name(name), value);
  std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
  return labels;
}

// Pyroscope makes a series of each value of a sample's labels, so processes and threads are left out.
std::string series_pprof(const Profile& window, std::span<const Sample> samples, const RecordingInfo& info) {
  Profile profile;
  profile.info = info;
  ProfileCopier copier(window, profile);
  for (const auto& [key, weight] : samples) profile.add({copier.copy(key.stack), {}, key.state}, weight);
  return encode_pprof(profile, PprofContent::standard);
}

std::vector<Request> encode_push_requests(const Profile& window, const Origin& origin, size_t max_bytes) {
  return split_into_requests(window, max_bytes, [&](std::span<const Sample> samples, const RecordingInfo& info) {
    Encoded encoded;
    protozero::pbf_writer request(encoded.body);
    for (const std::span<const Sample> run : series_runs(window, samples)) {
      protozero::pbf_writer series(request, PushField::series);
      for (const auto& [name, value] : series_labels(window, series_of(window, run.front()), origin)) {
        protozero::pbf_writer label(series, SeriesField::label);
        label.add_string(LabelPairField::name, name);
        label.add_string(LabelPairField::value, value.data(), value.size());
        encoded.plain_bytes += name.size() + value.size();
      }
      const std::string pprof = series_pprof(window, run, info);
      protozero::pbf_writer(series, SeriesField::sample).add_bytes(RawSampleField::raw_profile, gzip(pprof));
      encoded.plain_bytes += pprof.size();
    }
    return encoded;
  });
}

// Errors are short JSON, which reads well enough as it is.
std::string pyroscope_complaint(const Response& response) { return response.status == 200 ? "" : response.body; }

}  // namespace

const Protocol& pyroscope_protocol() {
  static const Protocol protocol{"pyroscope",
                                 "/push.v1.PusherService/Push",
                                 {{"content-type", "application/proto"}, {"connect-protocol-version", "1"}},
                                 encode_push_requests,
                                 pyroscope_complaint};
  return protocol;
}

}  // namespace pybpfprof
