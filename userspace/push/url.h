#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pybpfprof {

struct Url {
  bool tls = false;
  std::string host;  // An IPv6 address has no brackets.
  uint16_t port = 0;
  std::string authority;  // Host and port as they were given, for the Host header.
  std::string path;

  // `route` is added to the path unless it is there already. Throws Error, without quoting `text`: it may hold a
  // secret.
  static Url parse(const std::string& text, std::string_view route);

  std::string text() const { return (tls ? "https://" : "http://") + authority + path; }
};

}  // namespace pybpfprof
