#include "push/url.h"

#include <event2/http.h>
#include <strings.h>

#include <memory>

#include "base/error.h"

namespace pybpfprof {

Url Url::parse(const std::string& text, std::string_view route) {
  const std::unique_ptr<evhttp_uri, decltype(&evhttp_uri_free)> uri(evhttp_uri_parse(text.c_str()), evhttp_uri_free);
  const char* scheme = uri ? evhttp_uri_get_scheme(uri.get()) : nullptr;
  const char* host = uri ? evhttp_uri_get_host(uri.get()) : nullptr;
  const int port = uri ? evhttp_uri_get_port(uri.get()) : 0;
  if (!scheme || (strcasecmp(scheme, "http") != 0 && strcasecmp(scheme, "https") != 0) || !host || !*host ||
      port == 0 || port > UINT16_MAX) {
    throw Error("the server's address is not an http:// or https:// URL", "Write it like http://localhost:4040.");
  }
  if (evhttp_uri_get_userinfo(uri.get()) || evhttp_uri_get_query(uri.get()) || evhttp_uri_get_fragment(uri.get())) {
    throw Error(
        "the server's URL has a user, a query or a fragment",
        "Give only scheme, host, port and path. Secrets go in a token file, where other users cannot see them.");
  }

  Url url{.tls = strcasecmp(scheme, "https") == 0, .host = host, .authority = host};
  if (url.host.starts_with('[')) url.host = url.host.substr(1, url.host.size() - 2);
  url.port = port > 0 ? port : url.tls ? 443 : 80;
  if (port > 0) url.authority += ":" + std::to_string(port);
  url.path = evhttp_uri_get_path(uri.get());
  while (url.path.ends_with('/')) url.path.pop_back();
  if (!url.path.ends_with(route)) url.path += route;
  return url;
}

}  // namespace pybpfprof
