// The connection of a filter or sink to one source, including the exchange of protocol versions.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "common/delivery/ack_protocol.hpp"
#include "common/delivery/ack_socket.hpp"

namespace runnel {

class SourceConnection {
 public:
  static constexpr Duration default_hello_timeout = std::chrono::seconds(1);

  // The connection starts closed.
  explicit SourceConnection(uint32_t address) : address_(address) {}

  uint32_t get_address() const { return address_; }
  bool is_open() const { return socket_.has_value(); }
  // Requires is_open().
  int get_descriptor() const { return socket_->get_descriptor(); }

  // Connects, and waits for the source's hello. The connection stays closed if the source is
  // unreachable. Throws FatalError if the source uses another protocol version.
  void open_connection();

  // Like open_connection(), for a stage that can work without the source. It logs a version
  // mismatch, once, instead of throwing. If the source is suspended and sends no hello within
  // `hello_timeout`, the connection stays open, and receive_messages() checks the hello later.
  void try_open_connection(Duration hello_timeout = default_hello_timeout);

  // Blocks while the socket buffer is full. Does nothing if the source has disconnected.
  void send_messages(std::span<const ack_protocol::Message> messages) const;

  // Blocks until a packet arrives, and returns its messages. Closes the connection if the source
  // has disconnected or the packet is malformed. A closed connection returns no messages.
  std::vector<ack_protocol::Message> receive_messages();

 private:
  std::optional<std::string> exchange_versions(Clock::time_point deadline);
  std::string close_with_error(std::string_view reason);

  uint32_t address_;
  std::optional<AckSocket> socket_;
  bool has_received_hello_ = false;
  bool has_logged_mismatch_ = false;
};

}  // namespace runnel
