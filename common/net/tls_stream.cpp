#include "common/net/tls_stream.hpp"

#include <openssl/err.h>

#include <algorithm>
#include <array>

#include "common/base/error.hpp"
#include "common/base/library_version.hpp"
#include "common/base/units.hpp"
#include "common/net/tls_memory.hpp"
#include "common/net/tls_support.hpp"

namespace runnel {
namespace {

const LibraryVersion openssl_version("OpenSSL", []() -> std::string {
  return ::OpenSSL_version(OPENSSL_VERSION_STRING);
});

std::time_t convert_asn1_time(const ASN1_TIME* time) {
  std::tm fields{};
  ::ASN1_TIME_to_tm(time, &fields);
  return ::timegm(&fields);
}

CertificateValidity read_validity(const X509* certificate) {
  std::array<char, 256> subject{};
  ::X509_NAME_oneline(::X509_get_subject_name(certificate), subject.data(), subject.size());
  return {subject.data(), convert_asn1_time(::X509_get0_notBefore(certificate)),
          convert_asn1_time(::X509_get0_notAfter(certificate))};
}

int find_last_common_name(const X509_NAME* subject) {
  for (int index = -1;;) {
    const int next_index = ::X509_NAME_get_index_by_NID(subject, NID_commonName, index);
    if (next_index < 0) return index;
    index = next_index;
  }
}

}  // namespace

TlsContext::TlsContext(const TlsFiles& files)
    : context_(create_tls_context(::TLS_server_method())) {
  SSL_CTX* const context = context_.get();
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_read_ahead(context, 1);
  // Session tickets are disabled. A client that never reads would close with a ticket unread, which
  // resets the connection and discards the data that it has not sent yet.
  ::SSL_CTX_set_num_tickets(context, 0);
  ::SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);

  load_certificate(context, files.certificate, files.key, "--key");
  if (files.client_ca.empty()) return;
  // The client CAs get a separate store. In the default store, OpenSSL would also use them to
  // complete the server's certificate chain.
  const UniqueHandle<X509_STORE, ::X509_STORE_free> trust_store(
      check_allocation(::X509_STORE_new()));
  if (::X509_STORE_load_file(trust_store.get(), files.client_ca.c_str()) != 1) {
    throw FatalError("cannot use --client-ca {}: {}; it must be certificates in PEM",
                     files.client_ca, take_openssl_error());
  }
  // The trusted issuer need not be a root CA.
  ::X509_STORE_set_flags(trust_store.get(), X509_V_FLAG_PARTIAL_CHAIN);
  SSL_CTX_set1_verify_cert_store(context, trust_store.get());
  ::SSL_CTX_set_client_CA_list(context, ::SSL_load_client_CA_file(files.client_ca.c_str()));
  ::SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // Without a session id context, the handshake fails if a client tries to resume a session.
  const unsigned char session_context = 1;
  ::SSL_CTX_set_session_id_context(context, &session_context, 1);
}

std::vector<CertificateValidity> TlsContext::list_chain_validities() const {
  std::vector validities{read_validity(::SSL_CTX_get0_certificate(context_.get()))};
  STACK_OF(X509)* chain = nullptr;
  SSL_CTX_get0_chain_certs(context_.get(), static_cast<void*>(&chain));
  for (int index = 0; index < sk_X509_num(chain); ++index)
    validities.push_back(read_validity(sk_X509_value(chain, index)));
  return validities;
}

TlsStream::TlsStream(const TlsContext& context) {
  const int64_t initial_size = get_tls_allocated_size();
  ssl_.reset(check_allocation(::SSL_new(context.context_.get())));
  ::SSL_set_accept_state(ssl_.get());
  ::SSL_set0_wbio(ssl_.get(), check_allocation(::BIO_new(::BIO_s_mem())));
  allocated_size_ = get_tls_allocated_size() - initial_size;
}

size_t TlsStream::get_handshake_size() const {
  constexpr int64_t typical_size = 64 * kibibyte;
  if (::SSL_is_init_finished(ssl_.get()) == 1) return 0;
  return pending_output_.size() +
         (is_tls_memory_measured() ? std::max<int64_t>(allocated_size_, 1) : typical_size);
}

std::string_view TlsStream::decrypt_bytes(std::string_view ciphertext, Buffer& plaintext) {
  const int64_t initial_size = get_tls_allocated_size();
  SSL* const ssl = ssl_.get();
  BIO* const input_bio =
      check_allocation(::BIO_new_mem_buf(ciphertext.data(), static_cast<int>(ciphertext.size())));
  BIO_set_mem_eof_return(input_bio, -1);  // the end of `ciphertext` is not the end of the stream
  ::SSL_set0_rbio(ssl, input_bio);

  plaintext.clear();
  ::ERR_clear_error();
  for (size_t size = 0;;) {
    char* const destination = plaintext.reserve_bytes(SSL3_RT_MAX_PLAIN_LENGTH);
    const int result = ::SSL_read_ex(ssl, destination, SSL3_RT_MAX_PLAIN_LENGTH, &size);
    if (result != 1) {
      is_handshake_complete_ |= !plaintext.empty() || ::SSL_is_init_finished(ssl) == 1;
      update_state(::SSL_get_error(ssl, result));
      break;
    }
    plaintext.set_end(destination + size);
  }

  char* output = nullptr;
  const auto output_size = BIO_get_mem_data(::SSL_get_wbio(ssl), &output);
  if (output_size > 0) {
    pending_output_.append(output, output_size);
    ::SSL_set0_wbio(ssl, check_allocation(::BIO_new(::BIO_s_mem())));  // frees the old BIO
  }
  allocated_size_ += get_tls_allocated_size() - initial_size;
  return plaintext.get_view();
}

// `ssl_error` is the reason why SSL_read_ex() returned no more data.
void TlsStream::update_state(int ssl_error) {
  if (ssl_error == SSL_ERROR_WANT_READ) {
    if (is_handshake_complete_) state_ = State::open;
  } else if (ssl_error == SSL_ERROR_ZERO_RETURN) {
    state_ = State::closed;
    ::SSL_shutdown(ssl_.get());
  } else {
    state_ = State::failed;
    const auto code = ::ERR_peek_error();
    has_received_alert_ =
        ERR_GET_LIB(code) == ERR_LIB_SSL && ERR_GET_REASON(code) / SSL_AD_REASON_OFFSET == 1;
    error_ = take_openssl_error();
    if (const auto verify_result = ::SSL_get_verify_result(ssl_.get());
        verify_result != X509_V_OK) {
      error_ = fmt::format("the client certificate is not valid for --client-ca: {}",
                           ::X509_verify_cert_error_string(verify_result));
    }
  }
}

std::string_view TlsStream::get_server_name() const {
  const char* const name = ::SSL_get_servername(ssl_.get(), TLSEXT_NAMETYPE_host_name);
  return name != nullptr ? name : "";
}

std::string TlsStream::get_client_cn() const {
  const X509* const certificate = ::SSL_get0_peer_certificate(ssl_.get());
  if (certificate == nullptr) return "";
  const X509_NAME* const subject = ::X509_get_subject_name(certificate);
  const int index = find_last_common_name(subject);
  if (index < 0) return "";
  unsigned char* bytes = nullptr;
  const int size = ::ASN1_STRING_to_UTF8(
      &bytes, ::X509_NAME_ENTRY_get_data(::X509_NAME_get_entry(subject, index)));
  if (size < 0) return "";
  std::string name(bytes, bytes + size);
  OPENSSL_free(bytes);
  return name;
}

}  // namespace runnel
