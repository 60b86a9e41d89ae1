#include "tools/ev-lookup/redis_connection.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>

#include <array>

#include "common/base/digits.hpp"
#include "common/base/environment.hpp"
#include "common/base/library_version.hpp"
#include "common/base/secret_file.hpp"
#include "common/net/resolver.hpp"
#include "common/net/tls_support.hpp"

namespace runnel::ev_lookup {
namespace {

const LibraryVersion hiredis_library("hiredis", [] {
  return fmt::format("{}.{}.{}", HIREDIS_MAJOR, HIREDIS_MINOR, HIREDIS_PATCH);
});

// hiredis moves the rest of its input after every kibibyte that it has parsed.
constexpr size_t receive_size = 16 * kibibyte;

// Returns null if `stream` is a plain socket.
SSL* find_ssl(BIO* stream) {
  SSL* ssl = nullptr;
  ::BIO_ctrl(stream, BIO_C_GET_SSL, 0, static_cast<void*>(&ssl));
  return ssl;
}

void configure_tls(SSL_CTX* context, const RedisOptions& options) {
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  ::SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  const auto ca_path = options.ca_path ? options.ca_path : find_system_ca_file();
  if (ca_path && ::SSL_CTX_load_verify_file(context, ca_path->c_str()) != 1)
    throw FatalError("cannot use --ca {}: {}; it must be certificates in PEM", *ca_path,
                     take_openssl_error());
  if (options.certificate_path)
    load_certificate(context, *options.certificate_path,
                     options.key_path.value_or(*options.certificate_path), "--cert-key");
}

}  // namespace

RedisCredentials::RedisCredentials(const RedisOptions& options)
    : password(options.password_path ? read_secret_file(*options.password_path)
                                     : get_environment_variable("RUNNEL_REDIS_PASSWORD")) {
  if (password == "")
    throw FatalError("--password-file {} is empty", options.password_path.value_or(""));
  if (!options.url.user.empty() && !password)
    throw UsageError("the user in --redis requires --password-file or $RUNNEL_REDIS_PASSWORD");
  if (options.key_path && !options.certificate_path) throw UsageError("--cert-key requires --cert");
  if (!options.url.uses_tls && (options.ca_path || options.certificate_path))
    throw UsageError("--ca and --cert require a URL that starts with rediss://");
  if (!options.url.uses_tls) return;
  tls_context.reset(create_tls_context(::TLS_client_method()));
  configure_tls(tls_context.get(), options);
}

RedisConnection::RedisConnection(const RedisOptions& options, size_t address_index, Poller& poller)
    : poller_(poller), reader_(check_allocation(::redisReaderCreate())) {
  const RedisCredentials credentials(options);
  const RedisUrl& url = options.url;
  connect_socket(url, address_index);
  if (credentials.tls_context) start_tls(credentials.tls_context.get(), url.host);
  if (credentials.password && url.user.empty())
    append_setup_command({"AUTH", *credentials.password});
  if (credentials.password && !url.user.empty())
    append_setup_command({"AUTH", url.user, *credentials.password});
  if (url.database != 0) append_setup_command({"SELECT", std::to_string(url.database)});
  append_setup_command({"PING"});
}

// A write waits for the connection, or reports why it has failed.
void RedisConnection::connect_socket(const RedisUrl& url, size_t address_index) {
  std::vector<Address> addresses;
  try {
    addresses = resolve_host(url.host).addresses;
  } catch (const FatalError& error) {
    throw RetryableError("{}", error.what());
  }
  sockaddr_storage address{};
  const socklen_t size = addresses[address_index % addresses.size()].to_sockaddr(address);
  reinterpret_cast<sockaddr_in&>(address).sin_port = htons(url.port);  // as in sockaddr_in6
  socket_ =
      File(::socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "Redis");
  const int is_enabled = 1;
  if (!socket_ ||
      ::setsockopt(socket_.get_descriptor(), IPPROTO_TCP, TCP_NODELAY, &is_enabled,
                   sizeof is_enabled) != 0 ||
      (::connect(socket_.get_descriptor(), reinterpret_cast<sockaddr*>(&address), size) != 0 &&
       errno != EINPROGRESS))
    throw RetryableError("{}", std::generic_category().message(errno));
  stream_.reset(check_allocation(::BIO_new_socket(socket_.get_descriptor(), BIO_NOCLOSE)));
  poller_.add_descriptor(socket_.get_descriptor());
}

void RedisConnection::start_tls(SSL_CTX* context, const std::string& host) {
  BIO* const tls = check_allocation(::BIO_new_ssl(context, 1));
  stream_.reset(::BIO_push(tls, stream_.release()));
  SSL* const ssl = find_ssl(tls);
  X509_VERIFY_PARAM* const parameters = ::SSL_get0_param(ssl);
  const bool is_set = Address::parse_address(host)
                          ? ::X509_VERIFY_PARAM_set1_ip_asc(parameters, host.c_str()) == 1
                          : ::X509_VERIFY_PARAM_set1_host(parameters, host.c_str(), 0) == 1 &&
                                SSL_set_tlsext_host_name(ssl, host.c_str()) == 1;
  if (!is_set) throw FatalError("cannot verify the host name: {}", take_openssl_error());
}

void RedisConnection::append_setup_command(std::initializer_list<std::string_view> arguments) {
  append_command(arguments);
  ++setup_reply_count_;
}

// redisFormatCommandArgv() would take an eighth of the stage's time, in sprintf and malloc.
void RedisConnection::append_command(std::span<const std::string_view> arguments) {
  const auto append_size = [this](char type, size_t size) {
    output_.append_bytes(type);
    output_.set_end(
        format_integer(static_cast<int64_t>(size), output_.reserve_bytes(integer_buffer_size)));
    output_.append_bytes("\r\n");
  };
  append_size('*', arguments.size());
  for (const std::string_view argument : arguments) {
    append_size('$', argument.size());
    output_.append_bytes(argument);
    output_.append_bytes("\r\n");
  }
}

void RedisConnection::send_commands() {
  std::string_view unsent = output_.get_view();
  is_write_blocked_ = false;
  for (size_t size = 0; !unsent.empty(); unsent.remove_prefix(size)) {
    errno = 0;
    if (::BIO_write_ex(stream_.get(), unsent.data(), unsent.size(), &size) == 1) continue;
    handle_io_failure();
    break;
  }
  output_.keep_suffix(unsent.size());
  update_interest();
}

void RedisConnection::update_interest() {
  poller_.set_interest(socket_.get_descriptor(),
                       is_write_blocked_ ? Poller::Interest::read_write : Poller::Interest::read);
}

// Returns false if no bytes are available.
bool RedisConnection::receive_bytes() {
  std::array<char, receive_size> bytes;
  size_t size = 0;
  errno = 0;
  if (::BIO_read_ex(stream_.get(), bytes.data(), bytes.size(), &size) != 1) {
    handle_io_failure();
    update_interest();
    return false;
  }
  ::redisReaderFeed(reader_.get(), bytes.data(), size);
  return true;
}

// Returns only if the operation would have blocked.
void RedisConnection::handle_io_failure() {
  const int error_number = errno;
  if (BIO_should_retry(stream_.get()) != 0) {
    is_write_blocked_ |= BIO_should_write(stream_.get()) != 0;
    return;
  }
  const SSL* const ssl = find_ssl(stream_.get());
  const auto code = ::ERR_peek_error();
  const std::string reason = take_openssl_error();
  if (const auto result = ssl == nullptr ? X509_V_OK : ::SSL_get_verify_result(ssl);
      result != X509_V_OK)
    throw FatalError("cannot verify its certificate: {}; check the host name and --ca",
                     ::X509_verify_cert_error_string(result));
  if (ERR_GET_LIB(code) == ERR_LIB_SSL &&
      ERR_GET_REASON(code) != SSL_R_UNEXPECTED_EOF_WHILE_READING)
    throw FatalError("TLS failed: {}; check the port, and whether the server requires --cert",
                     reason);
  throw RetryableError(
      "{}{}",
      error_number == 0 ? "it closed the connection"
                        : std::generic_category().message(error_number),
      is_ready() || error_number == ECONNREFUSED
          ? ""
          : "; check that the URL has rediss:// exactly if the port has TLS, and --cert");
}

RedisReply RedisConnection::read_reply() {
  for (;;) {
    void* object = nullptr;
    if (::redisReaderGetReply(reader_.get(), &object) != REDIS_OK)
      throw FatalError(
          "its response is not in the Redis protocol; check the port and the URL's scheme");
    RedisReply reply(static_cast<redisReply*>(object));
    if (!reply && !receive_bytes()) return nullptr;
    if (!reply) continue;
    if (reply->type == REDIS_REPLY_ERROR) check_error_reply({reply->str, reply->len});
    if (is_ready()) return reply;
    --setup_reply_count_;
  }
}

// A message has only the code of the error, because the rest may quote a key or a password.
void RedisConnection::check_error_reply(std::string_view text) const {
  const std::string_view code = text.substr(0, text.find(' '));
  const auto has_text = [&](std::string_view part) {
    return text.find(part) != std::string_view::npos;
  };
  if (is_ready() && (code == "WRONGTYPE" || (code == "NOPERM" && !has_text("command")))) return;
  if (code == "NOPERM" && (has_text("'pttl'") || has_text("'ping'"))) return;
  if (code == "NOAUTH")
    throw FatalError("it requires a password; use --password-file or $RUNNEL_REDIS_PASSWORD");
  if (code == "WRONGPASS" || has_text("password"))
    throw FatalError("it refuses the user or the password");
  if (code == "NOPERM")
    throw FatalError(
        "the user needs permission for GET or HMGET, and for SELECT if the URL has a database");
  if (code == "MOVED" || code == "ASK" || has_text("cluster mode"))
    throw FatalError("Redis Cluster is not supported");
  if (has_text("DB index")) throw FatalError("the database in the URL does not exist");
  throw RetryableError("it replies {}", has_text("max number of clients")
                                            ? "that it has too many clients"
                                            : code.substr(0, 20));
}

}  // namespace runnel::ev_lookup
