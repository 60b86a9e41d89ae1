#include "common/delivery/source_connection.hpp"

#include <utility>

#include "common/base/error.hpp"
#include "common/log/log.hpp"
#include "common/process/poller.hpp"

namespace runnel {
namespace {

// A source of Runnel 0.2.0 responds to a hello by closing the connection. So does a source that is
// exiting: once for a connection that it has accepted, and once more when its listener closes. Only
// a source of 0.2.0 still accepts a connection after that.
constexpr int max_disconnects_of_exiting_source = 2;

}  // namespace

void SourceConnection::open_connection() {
  if (const auto error = exchange_versions(never)) throw FatalError("{}", *error);
}

void SourceConnection::try_open_connection(Duration hello_timeout) {
  const auto error = exchange_versions(Clock::now() + hello_timeout);
  if (error && !std::exchange(has_logged_mismatch_, true)) log::error("{}", *error);
}

// Returns an error message if the source is running but does not use the current version.
std::optional<std::string> SourceConnection::exchange_versions(Clock::time_point deadline) {
  using namespace ack_protocol;
  has_received_hello_ = false;
  for (int disconnect_count = 0;; ++disconnect_count) {
    socket_ = AckSocket::connect_to_source(address_);
    if (!socket_) return std::nullopt;
    if (disconnect_count == max_disconnects_of_exiting_source)
      return close_with_error(describe_version_mismatch(legacy_version));
    socket_->send_packet(encode_hello());
    if (deadline != never && !wait_until_readable(get_descriptor(), deadline)) return std::nullopt;
    const std::string packet = socket_->receive_packet();
    if (packet.empty()) continue;
    const auto version = detect_version(packet);
    if (!version) return close_with_error("its first packet is not an ack protocol hello");
    if (version != current_version) return close_with_error(describe_version_mismatch(*version));
    has_received_hello_ = true;
    return std::nullopt;
  }
}

// Returns the error message.
std::string SourceConnection::close_with_error(std::string_view reason) {
  const pid_t source_pid = socket_->get_peer_pid();
  socket_.reset();
  return fmt::format("rejected the source at {} (pid {}): {}", AckSocket::format_name(address_),
                     source_pid, reason);
}

void SourceConnection::send_messages(std::span<const ack_protocol::Message> messages) const {
  if (!socket_) return;
  for (const std::string& packet : ack_protocol::encode_packets(messages))
    socket_->send_packet(packet);
}

std::vector<ack_protocol::Message> SourceConnection::receive_messages() {
  const std::string packet = socket_ ? socket_->receive_packet() : "";
  if (packet.empty()) {
    socket_.reset();
  } else if (!std::exchange(has_received_hello_, true)) {
    // The next attempt to open the connection reports a mismatch.
    if (ack_protocol::detect_version(packet) != ack_protocol::current_version) socket_.reset();
  } else if (auto messages = ack_protocol::decode_packet(packet)) {
    return std::move(*messages);
  } else {
    log::error("{}", close_with_error("it sent a malformed ack protocol packet"));
  }
  return {};
}

}  // namespace runnel
