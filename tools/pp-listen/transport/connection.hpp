// The socket I/O of one TCP or TLS connection.
//
// All connections use one read buffer. A read is sized so that its events fit the work limit of its
// turn, going by the previous read. If they do not, the session is suspended, and later turns emit
// the rest before anything more is read.
#pragma once

#include "common/base/file.hpp"
#include "tools/pp-listen/protocol/session.hpp"
#include "tools/pp-listen/transport/socket_poller.hpp"
#include "tools/pp-listen/transport/sockets.hpp"
#include "tools/pp-listen/transport/turn_scheduler.hpp"

namespace runnel::pp_listen {

// The state that all connections share.
struct ConnectionContext {
  SessionContext sessions;
  DataLossReporter& data_loss;
  Counter& rejections;
  Buffer read_buffer;
  size_t largest_read_size = 0;  // since TcpServer::take_fill_ratio()
};

class Connection {
 public:
  Connection(File socket, ConnectionContext& context, PeerInfo sender)
      : context_(context),
        socket_(std::move(socket)),
        session_(context.sessions, std::move(sender)) {}

  Session& get_session() { return session_; }
  const Address& get_sender_address() const { return session_.get_sender().endpoint.address; }
  bool is_open() const { return static_cast<bool>(socket_); }
  const File& get_socket() const { return socket_; }
  // Returns whether there is input that the next turn reads.
  bool has_unread_input() { return !has_pending_output() && get_unread_size() > 0; }
  // Returns the time since data last arrived.
  Duration get_idle_duration();

  // With pending output a connection waits until its socket is writable, so a client that never
  // reads cannot make that output grow.
  bool has_pending_output() { return session_.get_pending_output() != nullptr; }
  // Makes the turns continue after a short read, until one finds no data or the end of input.
  void read_until_drained() { reads_until_drained_ = true; }

  // Reads once, or resumes a suspended session. Closes the connection at the end of its input.
  TurnResult run_turn(uint64_t work_limit);

  // Reads all data that the kernel has received, and closes the connection. If data is still
  // arriving then, it reports a loss.
  void drain_socket();

  // Closes this process's descriptor, and emits nothing. Another process continues the connection.
  void abandon_socket() {
    session_.abandon_input();
    release_socket();
  }
  // Call it if another process may have the socket too. Closing it would then leave it in `poller`.
  void mark_shared(const SocketPoller& poller) { shared_poller_ = &poller; }

  // Emits what is buffered. `truncation_mark` is as for Session::finish_input().
  void close_socket(std::string_view truncation_mark = {});

 private:
  size_t get_unread_size() const;
  size_t choose_read_size(uint64_t work_limit) const;
  size_t read_socket(size_t max_size);
  void send_pending_output();
  void release_socket();
  void report_loss(std::string cause);

  ConnectionContext& context_;
  File socket_;
  const SocketPoller* shared_poller_ = nullptr;
  bool reads_until_drained_ = false;
  Session session_;
  // The last read that returned data, and the work that it has caused. The initial ratio is that of
  // typical lines.
  uint64_t last_read_size_ = 1;
  uint64_t last_read_work_ = 2;
};

}  // namespace runnel::pp_listen
