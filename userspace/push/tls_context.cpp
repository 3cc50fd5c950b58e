#include "push/tls_context.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <system_error>

#include "base/error.h"

namespace pybpfprof {
namespace {

// OpenSSL's built-in path is that of the distribution on which the program was built.
std::string system_ca_bundle() {
  if (const char* chosen = std::getenv("SSL_CERT_FILE"); chosen && *chosen) return chosen;
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(path, R_OK) == 0) return path;
  }
  throw Error("this system has no trusted certificates", "Install the package ca-certificates, or give --ca-file.");
}

SSL_CTX* new_client_context() {
  // The host's openssl.cnf may name shared modules of another OpenSSL than the one linked in.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  return SSL_CTX_new(TLS_client_method());
}

int note_refusal(int accepted, X509_STORE_CTX* store) {
  if (!accepted) {
    auto* connection = static_cast<SSL*>(X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx()));
    *static_cast<std::string*>(SSL_get_app_data(connection)) =
        fmt::format("its certificate is not trusted: {} (see --ca-file)",
                    X509_verify_cert_error_string(X509_STORE_CTX_get_error(store)));
  }
  return accepted;
}

Error pem_error(std::string_view what, const std::string& path) {
  const std::string reason = tls_error_text(ERR_get_error());
  ERR_clear_error();
  return {fmt::format("cannot use {} in {}: {}", what, path, reason), "Give a PEM file that has no pass phrase."};
}

}  // namespace

std::string tls_error_text(unsigned long code) {
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason ? reason : "unknown TLS error";
}

TlsContext::TlsContext(TlsOptions options)
    : options_(std::move(options)), context_(new_client_context(), SSL_CTX_free) {
  if (!context_) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(context_.get(), TLS1_2_VERSION);
  SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, note_refusal);
  SSL_CTX_set_default_passwd_cb(context_.get(), [](char*, int, int, void*) { return -1; });  // Never prompt.
  const std::string bundle = options_.ca_file.empty() ? system_ca_bundle() : options_.ca_file;
  if (!SSL_CTX_load_verify_file(context_.get(), bundle.c_str())) throw pem_error("the certificates", bundle);
  load_identity();
}

void TlsContext::load_identity() {
  const std::string& certificate = options_.certificate_file;
  if (certificate.empty()) return;
  const std::string& key = options_.key_file.empty() ? certificate : options_.key_file;
  if (!SSL_CTX_use_certificate_chain_file(context_.get(), certificate.c_str())) {
    throw pem_error("the certificate", certificate);
  }
  if (!SSL_CTX_use_PrivateKey_file(context_.get(), key.c_str(), SSL_FILETYPE_PEM)) throw pem_error("the key", key);
}

SSL* TlsContext::new_connection(const std::string& host, std::string* failure) {
  load_identity();
  std::unique_ptr<SSL, decltype(&SSL_free)> connection(SSL_new(context_.get()), SSL_free);
  if (!connection) throw std::bad_alloc();
  SSL_set_app_data(connection.get(), failure);
  X509_VERIFY_PARAM* checks = SSL_get0_param(connection.get());
  const bool is_address = X509_VERIFY_PARAM_set1_ip_asc(checks, host.c_str());
  if (!is_address && !(X509_VERIFY_PARAM_set1_host(checks, host.c_str(), host.size()) &&
                       SSL_set_tlsext_host_name(connection.get(), host.c_str()))) {
    throw Error(fmt::format("TLS cannot check the name {}", host), "Correct the server's URL.");
  }
  ERR_clear_error();
  return connection.release();
}

}  // namespace pybpfprof
