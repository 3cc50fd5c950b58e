#pragma once

#include <string_view>
#include <vector>

#include "formats/series.h"
#include "push/http_client.h"
#include "push/request.h"

namespace pybpfprof {

// Before compression. Half of Pyroscope's burst limit, and no more than nginx lets through.
constexpr size_t kDefaultRequestBytes = 1 << 20;

// How one kind of server wants its profiles.
struct Protocol {
  std::string_view name;
  std::string_view route;
  Headers headers;

  // Splits the window so that no request is above `max_bytes`, unless a single stack is.
  std::vector<Request> (*encode)(const Profile& window, const Origin& origin, size_t max_bytes);

  // What an answer says, for the log. Empty for a plain acceptance.
  std::string (*complaint)(const Response& response);
};

const Protocol& pyroscope_protocol();
const Protocol& otlp_protocol();

}  // namespace pybpfprof
