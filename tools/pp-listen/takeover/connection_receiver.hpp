// Adopts the connections of a predecessor as they arrive. They come only once the predecessor's
// output is not blocked, and meanwhile this process serves its ports.
#pragma once

#include "common/log/log.hpp"
#include "common/process/poller.hpp"
#include "tools/pp-listen/takeover/takeover.hpp"
#include "tools/pp-listen/transport/tcp_server.hpp"

#include <boost/asio/posix/stream_descriptor.hpp>

namespace runnel::pp_listen {

class ConnectionReceiver {
 public:
  ConnectionReceiver(asio::io_context& io, Predecessor predecessor, TcpServer& server)
      : predecessor_(std::move(predecessor)), server_(server), descriptor_(io) {
    // Asio would make the socket non-blocking, so it waits for a Poller instead.
    descriptor_.assign(poller_.get_descriptor());
    await_connections();
  }
  ConnectionReceiver(const ConnectionReceiver&) = delete;
  ~ConnectionReceiver() { descriptor_.release(); }  // `poller_` closes the descriptor

  // At a stop. If the predecessor is blocked, only a process that has a successor waits for it, and
  // only until a stop signal. The predecessor otherwise closes its connections itself.
  void receive_remaining_connections(bool has_successor) {
    constexpr Duration timeout = std::chrono::seconds(2);
    while (!is_finished_) {
      if (wait_until_readable(predecessor_.get_descriptor(), Clock::now() + timeout)) {
        receive_connection();
      } else if (!has_successor || has_received_stop_signal()) {
        break;
      }
    }
    ::shutdown(predecessor_.get_descriptor(), SHUT_RD);
    while (!is_finished_) receive_connection();
  }

 private:
  void await_connections() {
    descriptor_.async_wait(asio::posix::descriptor_base::wait_read, [this](error_code) {
      while (!is_finished_ && !poller_.poll_events().empty()) receive_connection();
      if (!is_finished_) await_connections();
    });
  }

  void receive_connection() {
    if (auto connection = predecessor_.receive_connection()) {
      server_.adopt_connection(std::move(connection->socket), connection->state);
      ++connection_count_;
      return;
    }
    is_finished_ = true;
    log::info("took over from pp-listen ({}), with {}", predecessor_.get_pid(),
              format_count(connection_count_, "connection"));
  }

  Predecessor predecessor_;
  TcpServer& server_;
  Poller poller_{predecessor_.get_descriptor()};
  asio::posix::stream_descriptor descriptor_;
  size_t connection_count_ = 0;
  bool is_finished_ = false;
};

}  // namespace runnel::pp_listen
