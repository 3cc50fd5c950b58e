#include <fmt/core.h>

#include <protozero/pbf_reader.hpp>

#include "formats/gzip.h"
#include "formats/otlp.h"
#include "push/protocol.h"
#include "push/split.h"

namespace pybpfprof {
namespace {

using protozero::pbf_wire_type;

std::vector<Request> encode_export_requests(const Profile& window, const Origin& origin, size_t max_bytes) {
  return split_into_requests(window, max_bytes, [&](std::span<const Sample> samples, const RecordingInfo& info) {
    const std::string plain = encode_otlp(window, samples, info, origin, PYBPFPROF_VERSION);
    return Encoded{plain.size() <= max_bytes || samples.size() == 1 ? gzip(plain) : "", plain.size()};
  });
}

// google.rpc.Status and ExportProfilesPartialSuccess are alike: a number, then a message.
std::pair<int64_t, std::string> number_and_message(protozero::pbf_reader fields) {
  std::pair<int64_t, std::string> result;
  while (fields.next()) {
    if (fields.tag_and_type() == protozero::tag_and_type(1, pbf_wire_type::varint)) {
      result.first = fields.get_int64();
    } else if (fields.tag_and_type() == protozero::tag_and_type(2, pbf_wire_type::length_delimited)) {
      result.second = fields.get_string();
    } else {
      fields.skip();
    }
  }
  return result;
}

std::string otlp_complaint(const Response& response) {
  const bool accepted = response.status / 100 == 2;
  try {
    protozero::pbf_reader answer(response.body);
    if (!accepted) {
      const std::string message = number_and_message(answer).second;
      return message.empty() ? response.body : message;
    }
    if (!answer.next(1, pbf_wire_type::length_delimited)) return "";
    const auto [rejected, message] = number_and_message(answer.get_message());
    return rejected == 0 ? message : fmt::format("the server rejected {} profiles: {}", rejected, message);
  } catch (const protozero::exception&) {
    return response.body;  // A proxy's page, or plain text.
  }
}

}  // namespace

const Protocol& otlp_protocol() {
  static const Protocol protocol{"otlp",
                                 "/v1development/profiles",
                                 {{"content-type", "application/x-protobuf"}, {"content-encoding", "gzip"}},
                                 encode_export_requests,
                                 otlp_complaint};
  return protocol;
}

}  // namespace pybpfprof
