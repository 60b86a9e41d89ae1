#include "tools/pp-listen/transport/tcp_listener.hpp"

#include "common/log/log.hpp"

namespace runnel::pp_listen {
namespace {

constexpr Duration accept_retry_delay{100};

}  // namespace

TcpListener::TcpListener(asio::io_context& io, const ListenAddress& requested,
                         InheritedSocket inherited, const ListenOptions& options,
                         StallMonitor& stalls)
    : acceptor_(io), retry_timer_(io), stall_(stalls), is_persistent_(inherited.is_persistent) {
  const auto set_socket_options = [&] {
    acceptor_.set_option(asio::socket_base::reuse_address(true));
    enable_keepalive(options.idle_timeout);
  };
  address_ = bind_socket(acceptor_, requested, std::move(inherited.file), options,
                         set_socket_options, [this] { acceptor_.listen(max_backlog_size); });
  await_connections();
}

// Probes start after a third of `idle_timeout`, and are spread over the rest of it.
void TcpListener::enable_keepalive(Duration idle_timeout) {
  constexpr int probe_count = 6;
  static constexpr int64_t max_kernel_seconds = 32'767;
  const auto set_option = [this](int name, int64_t requested_value) {
    const int value = static_cast<int>(std::clamp<int64_t>(requested_value, 1, max_kernel_seconds));
    if (::setsockopt(acceptor_.native_handle(), IPPROTO_TCP, name, &value, sizeof value) != 0)
      throw_system_error("cannot set TCP keepalive option {} to {}", name, value);
  };
  const int64_t seconds = std::chrono::floor<std::chrono::seconds>(idle_timeout).count();
  acceptor_.set_option(asio::socket_base::keep_alive(true));
  set_option(TCP_KEEPIDLE, seconds / 3);
  set_option(TCP_KEEPINTVL, seconds / 3 * 2 / probe_count);
  set_option(TCP_KEEPCNT, probe_count);
}

File TcpListener::accept_connection(Endpoint& peer, std::error_code& error) {
  asio::ip::tcp::endpoint endpoint;
  auto size = static_cast<socklen_t>(endpoint.capacity());
  const int descriptor =
      ::accept4(acceptor_.native_handle(), endpoint.data(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (descriptor >= 0) {
    peer = to_endpoint(endpoint);
  } else if (errno != EAGAIN && errno != ECONNABORTED && errno != EPROTO && errno != EINTR) {
    error.assign(errno, std::generic_category());
  }
  return {descriptor, "a connection"};
}

void TcpListener::await_connections() {
  is_ready_ = false;
  stall_.end_wait();
  acceptor_.async_wait(asio::socket_base::wait_read, [this](error_code) { is_ready_ = true; });
}

void TcpListener::pause_accepting(const std::string& reason) {
  pause_until_retry();
  log::write_rate_limited("accept", "not accepting on {}: {}", address_.to_string(), reason);
  stall_.begin_wait(fmt::format("a free connection slot on {}; {}", address_.to_string(), reason));
  is_retry_pending_ = true;
  retry_timer_.expires_after(accept_retry_delay);
  retry_timer_.async_wait([this](error_code) {
    is_retry_pending_ = false;
    resume_accepting();
  });
}

}  // namespace runnel::pp_listen
