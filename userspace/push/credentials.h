#pragma once

#include <string>

#include "push/http_client.h"

namespace pybpfprof {

struct Credentials {
  std::string token;       // From the environment.
  std::string token_file;  // Comes before `token`.
  std::string user;        // With a user, the token is the password of basic authentication.
  std::string tenant;
  std::string headers_file;  // Lines of "Name: value".

  bool has_secret() const { return !token.empty() || !token_file.empty() || !headers_file.empty(); }

  // Reads the files at each call, so that a secret can be replaced without a restart.
  // Throws Error, which never quotes a secret.
  Headers headers() const;
};

}  // namespace pybpfprof
