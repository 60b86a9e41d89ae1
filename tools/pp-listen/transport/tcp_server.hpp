// The listeners and connections of all TCP and TLS ports, which share one set of limits.
//
// poll_connections() only queues a connection, and run_round() does all the reading. An entry of
// `connections_` is always in exactly one state: waiting for its socket, queued in the scheduler,
// or deferred. So code that closes another connection leaves its entry to be erased at its turn.
//
// While stdout is full nothing is read, and TCP flow control slows the senders.
#pragma once

#include <list>
#include <optional>
#include <vector>

#include "tools/pp-listen/transport/certificate_store.hpp"
#include "tools/pp-listen/transport/connection.hpp"
#include "tools/pp-listen/transport/handshake_budget.hpp"
#include "tools/pp-listen/transport/socket_poller.hpp"
#include "tools/pp-listen/transport/tcp_listener.hpp"

namespace runnel::pp_listen {

class TcpServer {
 public:
  // `rejections` counts the connections that are refused.
  TcpServer(asio::io_context& io, StageContext& context, RecordBuilder& builder,
            Counter& rejections);
  TcpServer(const TcpServer&) = delete;

  // Returns the bound address, in which port 0 is replaced by the assigned port.
  ListenAddress add_listener(const ListenAddress& requested, InheritedSocket inherited);
  std::list<TcpListener>& get_listeners() { return listeners_; }

  // Continues a connection of another process. `state` is from Session::save_state().
  void adopt_connection(File socket, std::string_view state);
  // Offers each plain TCP connection to `try_send`, and abandons those that it has sent.
  using ConnectionSender =
      std::function<bool(const ListenAddress&, const File& socket, std::string_view state)>;
  void transfer_connections(const ConnectionSender& try_send);

  // Limits the connections so that some descriptors stay free for files, such as --metrics-file and
  // --cert. Call it once all ports are open.
  void reserve_descriptors();

  // Requires a tls: port.
  void reload_certificates() { certificates_->reload_files(); }

  size_t get_connection_count() const { return connections_.size(); }
  // Returns whether clients have recently had to wait for a connection slot.
  bool is_at_limit() const {
    return std::ranges::any_of(listeners_, &TcpListener::is_retry_pending);
  }
  uint64_t get_turn_count() const { return turn_count_; }
  uint64_t get_empty_connection_count() const { return context_.sessions.empty_session_count; }

  // Queues the connections that have new input, without blocking.
  void poll_connections();
  // Makes the Asio loop run a handler once poll_connections() has something to queue.
  void request_wakeup() { poller_.request_wakeup(); }
  // Returns the `fill_ratio` for Linger::end_round(), of the reads since the last call.
  double take_fill_ratio();
  // Returns whether a handshake has started or advanced since the last call.
  bool take_handshake_activity() { return std::exchange(has_handshake_activity_, false); }

  // Returns whether run_round() has anything to do.
  bool is_ready() const;
  // Accepts waiting clients, and gives turns to some connections: about one `work_quantum`.
  void run_round();

  // Reads all data that the kernel has acknowledged, also from connections that are not accepted
  // yet, and closes every socket. No Asio handler may run after this.
  void drain_sockets();

 private:
  struct Entry {
    Entry(File socket, ConnectionContext& context, PeerInfo sender)
        : connection(std::move(socket), context, std::move(sender)) {}

    Connection connection;
    std::list<Entry>::iterator position;
    bool is_waiting = true;     // for its socket
    bool is_writing = false;    // the direction for which it waits
    size_t handshake_size = 0;  // as known to `handshake_budget_`
    int handshake_tick_count = 0;
  };

  struct TopSender {
    Address address;
    bool has_majority = false;
  };

  enum class AcceptStatus { drained, more_pending, blocked };

  Entry& add_entry(File socket, PeerInfo sender);
  AcceptStatus accept_connections(TcpListener& listener, size_t max_count);
  void serve_listener(TcpListener& listener);
  TopSender estimate_top_sender() const;
  void close_idle_connections(const Address& sender, size_t max_count);
  void await_connection(Entry& entry);
  void enqueue_if_waiting(Entry& entry);
  void close_connection(Entry& entry, std::string_view truncation_mark = {});
  TurnResult run_turn(Entry& entry, uint64_t work_limit);
  bool make_handshake_room();
  void start_admission_timer();
  void update_handshake_size(Entry& entry);
  void evict_handshake(Entry& entry);
  void evict_largest_events();
  void start_handshake_timer();
  void drain_connections();

  const ListenOptions& options_;
  asio::io_context& io_;
  StallMonitor& stalls_;
  std::optional<CertificateStore> certificates_;
  ConnectionContext context_;
  size_t max_connections_;
  std::string blocked_reason_;  // why accept_connections() last returned `blocked`
  uint64_t turn_count_ = 0;
  asio::steady_timer handshake_timer_;
  asio::steady_timer admission_timer_;
  bool has_handshake_activity_ = false;
  bool is_handshake_timer_running_ = false;
  bool is_admission_timer_running_ = false;
  SocketPoller poller_;
  std::list<TcpListener> listeners_;
  std::list<Entry> connections_;
  TurnScheduler<Entry*> scheduler_;
  HandshakeBudget<Entry*> handshake_budget_;
  // Connections that wait for room in `handshake_budget_`. The newest is admitted first, so a
  // healthy client does not wait behind an earlier burst of clients that stall.
  std::vector<Entry*> deferred_connections_;
};

}  // namespace runnel::pp_listen
