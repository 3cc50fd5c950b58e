#include "push/retry.h"

#include <algorithm>
#include <charconv>
#include <ctime>

namespace pybpfprof {

using namespace std::chrono_literals;

RequestFate judge_status(int status) {
  if (status >= 200 && status < 300) return RequestFate::accepted;
  if (status == 400 || status == 409 || status == 413 || status == 422) return RequestFate::refused;
  // That includes a wrong token or path: once somebody mends it, the queue is still there.
  return status == 500 ? RequestFate::suspect : RequestFate::retry;
}

std::optional<Duration> parse_retry_after(const std::string& header, std::chrono::system_clock::time_point now) {
  constexpr int64_t kMaxSeconds = 600;
  int64_t seconds = 0;
  if (!header.empty() && header.find_first_not_of("0123456789") == std::string::npos) {
    if (std::from_chars(header.data(), header.data() + header.size(), seconds).ec != std::errc{}) seconds = kMaxSeconds;
  } else if (std::tm date{}; strptime(header.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &date)) {
    seconds = timegm(&date) - std::chrono::system_clock::to_time_t(now);
  } else {
    return std::nullopt;
  }
  return std::chrono::seconds(std::clamp<int64_t>(seconds, 0, kMaxSeconds));
}

Duration Backoff::next() {
  const Duration longest = std::min<Duration>(500ms * (1 << failures_), 1min);
  if (longest < 1min) ++failures_;
  return Duration(std::uniform_int_distribution(longest.count() / 2, longest.count())(random_));
}

}  // namespace pybpfprof
