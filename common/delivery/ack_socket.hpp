// The socket between a source and a later stage. Each end rejects a peer that runs as another user.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/packet_socket.hpp"

namespace runnel {

class AckSocket : public PacketSocket {
 public:
  // Both return nullopt if there is no peer, or if it runs as another user.
  static std::optional<AckSocket> connect_to_source(uint32_t address);
  static std::optional<AckSocket> accept_peer(const File& listener);

  // Stores the free address that it chose in `address`.
  static File listen_on_random_address(uint32_t& address);
  // Returns a closed file if `address` is in use.
  static File listen_on_address(uint32_t address) { return listen_on_name(format_name(address)); }

  // Returns the socket name of `address`, such as "@runnel-0000002a".
  static std::string format_name(uint32_t address);

  // Blocks until a packet arrives. Returns an empty string if the peer has disconnected.
  std::string receive_packet() const;

 private:
  explicit AckSocket(PacketSocket socket) : PacketSocket(std::move(socket)) {}
  static std::optional<AckSocket> authenticate_peer(std::optional<PacketSocket> socket);
};

}  // namespace runnel
