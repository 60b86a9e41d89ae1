// One listening TCP socket. Its connections inherit TCP keepalive, which closes the connection of a
// dead peer within --idle-timeout.
#pragma once

#include <string>
#include <system_error>
#include <utility>

#include "common/base/file.hpp"
#include "common/process/stall.hpp"
#include "tools/pp-listen/transport/sockets.hpp"

namespace runnel::pp_listen {

class TcpListener {
 public:
  static constexpr size_t max_backlog_size = 65'536;  // net.core.somaxconn may be lower

  TcpListener(asio::io_context& io, const ListenAddress& requested, InheritedSocket inherited,
              const ListenOptions& options, StallMonitor& stalls);
  TcpListener(const TcpListener&) = delete;

  // Returns the bound address, in which port 0 is replaced by the assigned port.
  const ListenAddress& get_address() const { return address_; }

  // Returns whether accept_connection() may succeed.
  bool is_ready() const { return is_ready_ && !is_detached_; }
  // Returns the number of connections that wait to be accepted.
  size_t get_backlog_size() { return read_tcp_info(acceptor_.native_handle()).tcpi_unacked; }

  // Returns a non-blocking socket. It is closed if no client is waiting, or if `error` is set.
  File accept_connection(Endpoint& peer, std::error_code& error);

  // Each of these makes is_ready() false: until a client is waiting, or for a short retry delay.
  // The second also reports that clients are waiting because of `reason`.
  void await_connections();
  void pause_accepting(const std::string& reason);
  // Returns whether that delay is still running. pause_until_retry() pauses for the rest of it.
  bool is_retry_pending() const { return is_retry_pending_; }
  void pause_until_retry() {
    is_ready_ = false;
    is_paused_ = true;
  }
  // Ends such a pause early. Call it when a connection has closed.
  void resume_accepting() { is_ready_ |= std::exchange(is_paused_, false); }

  int get_descriptor() { return acceptor_.native_handle(); }
  bool is_persistent() const { return is_persistent_; }
  // Leaves the waiting and future clients to another process that has the socket.
  void detach_socket() { is_detached_ = true; }
  bool is_detached() const { return is_detached_; }

  void close_socket() { acceptor_.close(); }

 private:
  void enable_keepalive(Duration idle_timeout);

  asio::ip::tcp::acceptor acceptor_;
  asio::steady_timer retry_timer_;
  StallWatch stall_;
  ListenAddress address_;
  bool is_persistent_;
  bool is_detached_ = false;
  bool is_ready_ = false;
  bool is_paused_ = false;
  bool is_retry_pending_ = false;
};

}  // namespace runnel::pp_listen
