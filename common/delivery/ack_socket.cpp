#include "common/delivery/ack_socket.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "common/base/environment.hpp"
#include "common/delivery/ack_protocol.hpp"

namespace runnel {

std::string AckSocket::format_name(uint32_t address) {
  return fmt::format("@runnel-{:08x}", address);
}

std::optional<AckSocket> AckSocket::authenticate_peer(std::optional<PacketSocket> socket) {
  if (!socket || socket->get_peer_user() != ::geteuid()) return std::nullopt;
  return AckSocket(std::move(*socket));
}

std::optional<AckSocket> AckSocket::connect_to_source(uint32_t address) {
  return authenticate_peer(connect_to_name(format_name(address)));
}

std::optional<AckSocket> AckSocket::accept_peer(const File& listener) {
  return authenticate_peer(accept_connection(listener, "an ack connection"));
}

File AckSocket::listen_on_random_address(uint32_t& address) {
  for (;;) {
    address = static_cast<uint32_t>(generate_random_number());
    if (File socket = listen_on_address(address)) return socket;
  }
}

// The extra byte lets the decoder detect an oversized packet, which is truncated.
std::string AckSocket::receive_packet() const {
  return PacketSocket::receive_packet(ack_protocol::max_packet_size + 1);
}

}  // namespace runnel
