// The server side of TLS, over memory buffers: the caller does all socket I/O.
//
// Asio's TLS stream would keep about 70K of buffers per connection, and could not distinguish a
// PROXY header or plaintext from a handshake.
#pragma once

#include <openssl/ssl.h>

#include <ctime>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/buffer.hpp"
#include "common/base/unique_handle.hpp"

namespace runnel {

struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string client_ca;  // if empty, clients need no certificate
};

struct CertificateValidity {
  std::string subject;
  std::time_t not_before = 0;
  std::time_t not_after = 0;
};

// A TlsStream may outlive the TlsContext that it was created with.
class TlsContext {
 public:
  // Throws a FatalError that names the invalid file and its flag: --cert, --key or --client-ca.
  explicit TlsContext(const TlsFiles& files);

  // Returns the validity period of the server's certificate, and of each in its chain.
  std::vector<CertificateValidity> list_chain_validities() const;

 private:
  friend class TlsStream;
  UniqueHandle<SSL_CTX, ::SSL_CTX_free> context_;
};

class TlsStream {
 public:
  enum class State { handshaking, open, closed, failed };

  explicit TlsStream(const TlsContext& context);

  // Consumes all of `ciphertext`. Returns the contents of the TLS records that it completes, which
  // are stored in `plaintext`.
  std::string_view decrypt_bytes(std::string_view ciphertext, Buffer& plaintext);

  State get_state() const { return state_; }
  bool is_handshake_complete() const { return is_handshake_complete_; }
  bool has_partial_record() const { return ::SSL_has_pending(ssl_.get()) == 1; }
  const std::string& get_error() const { return error_; }
  // Returns whether the failure is an alert from the client, and not input that was unreadable.
  bool has_received_alert() const { return has_received_alert_; }

  // Returns the memory of this stream while a handshake, or a later handshake message, is
  // incomplete. Otherwise it returns 0: the size is then small, and the client cannot raise it.
  size_t get_handshake_size() const;

  // Returns the bytes to send to the client. The caller erases those that it has sent.
  std::string& get_pending_output() { return pending_output_; }

  // The SNI name, and the last (most specific) common name of the client certificate. Both are
  // valid after the handshake, and empty if absent.
  std::string_view get_server_name() const;
  std::string get_client_cn() const;

 private:
  void update_state(int ssl_error);

  UniqueHandle<SSL, ::SSL_free> ssl_;
  State state_ = State::handshaking;
  bool is_handshake_complete_ = false;
  bool has_received_alert_ = false;
  int64_t allocated_size_ = 0;
  std::string error_;
  std::string pending_output_;
};

}  // namespace runnel
