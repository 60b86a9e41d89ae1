// What TLS servers and clients share.
#pragma once

#include <openssl/ssl.h>

#include <new>
#include <string>
#include <string_view>

namespace runnel {

// Clears OpenSSL's error queue and returns the text of its first entry, which is the root cause.
std::string take_openssl_error();

template <class T>
T* check_allocation(T* object) {
  if (object == nullptr) throw std::bad_alloc();
  return object;
}

// The caller owns the result. It requires TLS 1.2, and never prompts for a passphrase.
SSL_CTX* create_tls_context(const SSL_METHOD* method);

// Throws a FatalError that names --cert or `key_flag`.
void load_certificate(SSL_CTX* context, const std::string& certificate_path,
                      const std::string& key_path, std::string_view key_flag);

}  // namespace runnel
