#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>

namespace pybpfprof {

struct TlsOptions {
  std::string ca_file;           // Empty for the distribution's bundle.
  std::string certificate_file;  // Ours, for a server that asks for one.
  std::string key_file;          // Empty if the key is in certificate_file.
};

// Whom we trust, and who we are. Verification cannot be turned off.
class TlsContext {
 public:
  explicit TlsContext(TlsOptions options);  // Throws Error.

  // A connection that accepts only a certificate for `host`, and says in `failure` why it refused one.
  // The caller owns it. Throws Error if our own certificate, which is read anew, has become unusable.
  SSL* new_connection(const std::string& host, std::string* failure);

 private:
  void load_identity();

  TlsOptions options_;
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_;
};

// OpenSSL's words for one of its error codes.
std::string tls_error_text(unsigned long code);

}  // namespace pybpfprof
