// The transfer of ports and plain TCP connections from a running pp-listen to its successor, over
// the control socket. TAKEOVER in runnel-internals(7) lists the messages.
//
// Invariants:
// - Until the successor has opened all its ports, the predecessor changes nothing. So a successor
//   that fails at its start does no harm.
// - Only one process reads a connection: the predecessor emits all complete events, and then sends
//   the descriptor with the rest of its bytes. It keeps a connection that it cannot send.
// - Both run as the same user.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "common/base/packet_socket.hpp"
#include "common/process/stage_context.hpp"
#include "tools/pp-listen/transport/inherited_sockets.hpp"

namespace runnel::pp_listen {

// The running process's view of the process that replaces it.
class Successor {
 public:
  Successor(std::shared_ptr<PacketSocket> socket, std::vector<ListenAddress> addresses)
      : socket_(std::move(socket)), addresses_(std::move(addresses)) {}

  pid_t get_pid() const { return socket_->get_peer_pid(); }
  bool has_taken_port(const ListenAddress& address) const;
  // Returns false if the successor has failed, or has no such plain TCP port.
  bool try_send_connection(const ListenAddress& address, const File& socket,
                           std::string_view state);
  void finish_transfer() const;

 private:
  std::shared_ptr<PacketSocket> socket_;
  std::vector<ListenAddress> addresses_;
  bool has_failed_ = false;
};

// Lets one successor take the ports. The thread of a control client serves its request, and then
// requests a stop.
class TakeoverOffer {
 public:
  struct Port {
    ListenAddress address;
    int descriptor;  // must stay open until withdraw_offer()
    bool is_persistent;
  };

  // `release_port` gets the descriptor of each port that a successor has taken. It is not called
  // after withdraw_offer().
  TakeoverOffer(StageContext& context, std::vector<Port> ports,
                std::function<void(int)> release_port);
  TakeoverOffer(const TakeoverOffer&) = delete;
  ~TakeoverOffer() { withdraw_offer(); }

  // Returns the successor that has accepted the offer, if there is one.
  std::optional<Successor> withdraw_offer();

 private:
  struct SharedState;
  std::shared_ptr<SharedState> state_;
};

// The new process's view of a process that it replaces.
class Predecessor {
 public:
  struct Connection {
    File socket;  // closed if this process has no descriptor left
    std::string state;
  };

  // Returns the running processes that have any of `addresses`, and adds those ports to `sockets`.
  static std::vector<Predecessor> request_ports(const std::vector<ListenAddress>& addresses,
                                                InheritedSockets& sockets);

  pid_t get_pid() const { return socket_.get_peer_pid(); }
  // It is readable when receive_connection() has something to return.
  int get_descriptor() const { return socket_.get_descriptor(); }

  // Makes the predecessor stop. Throws TemporaryError if it has withdrawn its offer.
  void confirm_takeover() const;
  // Returns nullopt after the last connection.
  std::optional<Connection> receive_connection() const;

 private:
  explicit Predecessor(PacketSocket socket) : socket_(std::move(socket)) {}

  PacketSocket socket_;
};

}  // namespace runnel::pp_listen
