// A connected Unix packet socket. Its name is abstract, so a crash leaves no file behind. An
// abstract name has no permissions, so each end must check the user of its peer.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "common/base/clock.hpp"
#include "common/base/file.hpp"

namespace runnel {

class PacketSocket {
 public:
  // A `name` is written as ss(8) shows it, with a leading '@'. This returns a closed file if `name`
  // is in use.
  static File listen_on_name(std::string_view name);

  // Both return nullopt if there is no peer. `socket_flags` may be SOCK_NONBLOCK, which applies
  // only to the connection attempt.
  static std::optional<PacketSocket> connect_to_name(std::string_view name, int socket_flags = 0);
  static std::optional<PacketSocket> accept_connection(const File& listener,
                                                       std::string_view description);

  int get_descriptor() const { return socket_.get_descriptor(); }
  // Returns 0 for a peer in another PID namespace.
  pid_t get_peer_pid() const { return peer_.pid; }
  uid_t get_peer_user() const { return peer_.uid; }

  // Limits the wait of each later send_packet() and receive_packet().
  void set_timeout(Duration timeout) const;

  // Blocks while the socket buffer is full. Returns false at the timeout, or if the peer has
  // disconnected. The peer also gets a duplicate of `descriptor`, unless that is -1.
  bool send_packet(std::string_view packet, int descriptor = -1) const;
  // Returns false instead of blocking. Discards `packet` if the peer has disconnected.
  bool try_send_packet(std::string_view packet) const;

  // Blocks until a packet arrives, and truncates it to `max_size`. Returns an empty string at the
  // timeout, or if the peer has disconnected. `file` gets the packet's descriptor, if it has one.
  std::string receive_packet(size_t max_size, File* file = nullptr) const;

 private:
  PacketSocket(File socket, ucred peer) : socket_(std::move(socket)), peer_(peer) {}
  static std::optional<PacketSocket> identify_peer(File socket);

  File socket_;
  ucred peer_;
};

}  // namespace runnel
