#pragma once

#include <functional>
#include <span>
#include <vector>

#include "profile/profile.h"
#include "push/request.h"

namespace pybpfprof {

struct Encoded {
  std::string body;
  size_t plain_bytes = 0;  // What servers hold against their limits: the size with nothing compressed.
};

// Gets samples in the order of their series, and the mode, period and time to send with them.
using PartEncoder = std::function<Encoded(std::span<const Sample> samples, const RecordingInfo& info)>;

// Encodes each sample once, in as many parts as the servers' limits call for.
std::vector<Request> split_into_requests(const Profile& window, size_t max_bytes, const PartEncoder& encode);

}  // namespace pybpfprof
