#include "common/net/tls_support.hpp"

#include <openssl/err.h>

#include <system_error>

#include "common/base/error.hpp"

namespace runnel {
namespace {

// Without this callback, OpenSSL prompts for a passphrase on the terminal.
int reject_passphrase_prompt(char* /*into*/, int /*size*/, int /*is_writing*/, void* /*context*/) {
  ::ERR_clear_error();
  ERR_raise(ERR_LIB_PEM, PEM_R_PROBLEMS_GETTING_PASSWORD);
  return -1;
}

}  // namespace

std::string take_openssl_error() {
  const auto code = ::ERR_get_error();
  ::ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* const reason = ::ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown OpenSSL error";
}

SSL_CTX* create_tls_context(const SSL_METHOD* method) {
  SSL_CTX* const context = check_allocation(::SSL_CTX_new(method));
  // SSL_CTX_new() has applied the system's policy, which may be stricter.
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  ::SSL_CTX_set_default_passwd_cb(context, reject_passphrase_prompt);
  return context;
}

void load_certificate(SSL_CTX* context, const std::string& certificate_path,
                      const std::string& key_path, std::string_view key_flag) {
  if (::SSL_CTX_use_certificate_chain_file(context, certificate_path.c_str()) != 1) {
    throw FatalError("cannot use --cert {}: {}; it must be a certificate in PEM", certificate_path,
                     take_openssl_error());
  }
  if (::SSL_CTX_use_PrivateKey_file(context, key_path.c_str(), SSL_FILETYPE_PEM) != 1 ||
      ::SSL_CTX_check_private_key(context) != 1) {
    throw FatalError(
        "cannot use {} {}: {}; it must be the key of {}, in PEM and without a passphrase", key_flag,
        key_path, take_openssl_error(), certificate_path);
  }
}

}  // namespace runnel
