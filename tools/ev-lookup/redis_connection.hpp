// One non-blocking connection to Redis. hiredis parses the replies. The
// socket is ours, because the hiredis of Debian 12 has no TLS.
#pragma once

#include <hiredis/hiredis.h>
#include <openssl/ssl.h>

#include <optional>
#include <span>
#include <string>

#include "common/base/error.hpp"
#include "common/base/unique_handle.hpp"
#include "common/process/poller.hpp"
#include "tools/ev-lookup/redis_url.hpp"

namespace runnel::ev_lookup {

struct RedisOptions {
  RedisUrl url;
  std::optional<std::string> password_path;
  std::optional<std::string> ca_path;
  std::optional<std::string> certificate_path;
  std::optional<std::string> key_path;
};

using RedisReply = UniqueHandle<redisReply, ::freeReplyObject>;

// The contents of the files in the options. Each connection reads them again, so they can be
// rotated.
struct RedisCredentials {
  // Throws UsageError, or a FatalError that names the file.
  explicit RedisCredentials(const RedisOptions& options);

  std::optional<std::string> password;
  UniqueHandle<SSL_CTX, ::SSL_CTX_free> tls_context;  // null without TLS
};

// Its methods throw RetryableError in an outage, and FatalError if the options seem to be wrong.
// The connection is then unusable.
class RedisConnection {
 public:
  // `address_index` selects among the addresses of the host. `poller` is readable whenever
  // read_reply() may make progress.
  RedisConnection(const RedisOptions& options, size_t address_index, Poller& poller);

  // Returns whether the server has accepted the password and the database.
  bool is_ready() const { return setup_reply_count_ == 0; }

  void append_command(std::span<const std::string_view> arguments);
  // Writes what the socket takes.
  void send_commands();
  // Returns the reply to the next command, or null if that has not arrived. An error reply is one
  // that concerns only the command's key.
  RedisReply read_reply();

 private:
  void connect_socket(const RedisUrl& url, size_t address_index);
  void start_tls(SSL_CTX* context, const std::string& host);
  void append_setup_command(std::initializer_list<std::string_view> arguments);
  void update_interest();
  bool receive_bytes();
  void handle_io_failure();
  void check_error_reply(std::string_view text) const;

  Poller& poller_;
  File socket_;
  UniqueHandle<BIO, ::BIO_free_all> stream_;
  UniqueHandle<redisReader, ::redisReaderFree> reader_;
  Buffer output_;
  size_t setup_reply_count_ = 0;
  bool is_write_blocked_ = false;
};

}  // namespace runnel::ev_lookup
