#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "push/tls_context.h"
#include "push/url.h"

namespace pybpfprof {

using Headers = std::map<std::string, std::string>;  // Names are in lower case.

struct Response {
  int status = 0;       // 0 if the server did not answer.
  std::string failure;  // Why not.
  std::string retry_after;
  std::string body;  // Empty if it is above 64 KiB.
};

// Posts to one URL and nowhere else: it follows no redirect and uses no proxy.
class HttpClient {
 public:
  HttpClient(Url url, const TlsOptions& tls);  // Throws Error.

  // Asks `out_of_time` several times a second, whatever the resolver and the server do. Throws Error.
  Response post(const Headers& headers, std::string_view body, const std::function<bool()>& out_of_time);

  const Url& url() const { return url_; }

 private:
  Url url_;
  std::optional<TlsContext> tls_;
  size_t failures_ = 0;  // Picks among the host's addresses, so that a dead one does not hide the others.
};

}  // namespace pybpfprof
