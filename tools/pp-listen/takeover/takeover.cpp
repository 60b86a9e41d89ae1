#include "tools/pp-listen/takeover/takeover.hpp"

#include <unistd.h>

#include <algorithm>

#include "common/control/control_protocol.hpp"
#include "common/log/log.hpp"

namespace runnel::pp_listen {
namespace {

using control::Message;
using control::receive_message;
using control::send_message;

constexpr std::string_view takeover_request = "takeover 1";
constexpr Duration transfer_timeout = std::chrono::seconds(10);
constexpr size_t max_chunk_size = control::max_packet_size / 2;

}  // namespace

bool Successor::has_taken_port(const ListenAddress& address) const {
  return std::ranges::any_of(addresses_,
                             [&](const auto& other) { return is_same_socket(other, address); });
}

// The descriptor is in the last packet, so the successor has either all of a connection or nothing.
bool Successor::try_send_connection(const ListenAddress& address, const File& socket,
                                    std::string_view state) {
  if (has_failed_ || std::ranges::count(addresses_, address) == 0) return false;
  for (; state.size() > max_chunk_size && !has_failed_; state.remove_prefix(max_chunk_size))
    has_failed_ = !send_message(*socket_, {"state", std::string(state.substr(0, max_chunk_size))});
  has_failed_ = has_failed_ || !send_message(*socket_, {"connection", std::string(state)},
                                             socket.get_descriptor());
  if (has_failed_) {
    log::warning("pp-listen ({}) has exited or is blocked, so the remaining connections are closed",
                 get_pid());
  }
  return !has_failed_;
}

void Successor::finish_transfer() const { ::shutdown(socket_->get_descriptor(), SHUT_RDWR); }

struct TakeoverOffer::SharedState {
  // The lock is held throughout, so that a stop cannot close a port that the successor relies on.
  void serve_request(const Message& request, const std::shared_ptr<PacketSocket>& client) {
    if (request.front() != takeover_request || client->get_peer_user() != ::geteuid()) return;
    const std::scoped_lock lock(mutex);
    std::vector<ListenAddress> addresses;
    for (size_t index = 1; index < request.size(); ++index)
      addresses.push_back(ListenAddress::parse_address(request[index]));
    Successor candidate(client, std::move(addresses));
    bool has_sent_port = false;
    for (const Port& port : ports) {
      if (!candidate.has_taken_port(port.address)) continue;
      if (!send_message(*client, {"port", port.is_persistent ? "persistent" : ""}, port.descriptor))
        return;
      has_sent_port = true;
    }
    client->set_timeout(transfer_timeout);
    if (!has_sent_port || !send_message(*client, {"offered"}) ||
        receive_message(*client) != Message{"ready"} || !send_message(*client, {"confirmed"})) {
      return;
    }
    successor = std::move(candidate);
    context.shutdown.request_shutdown(Clock::now());
    for (const Port& port : std::exchange(ports, {})) {
      if (successor->has_taken_port(port.address)) release_port(port.descriptor);
    }
  }

  StageContext& context;
  std::vector<Port> ports;  // empty once the offer is accepted or withdrawn
  std::function<void(int)> release_port;
  std::optional<Successor> successor;
  std::mutex mutex;
};

TakeoverOffer::TakeoverOffer(StageContext& context, std::vector<Port> ports,
                             std::function<void(int)> release_port)
    : state_(new SharedState{context, std::move(ports), std::move(release_port)}) {
  context.control.set_handler([state = state_](const Message& request, const auto& client) {
    state->serve_request(request, client);
  });
}

std::optional<Successor> TakeoverOffer::withdraw_offer() {
  const std::scoped_lock lock(state_->mutex);
  state_->ports.clear();
  return std::exchange(state_->successor, std::nullopt);
}

std::vector<Predecessor> Predecessor::request_ports(const std::vector<ListenAddress>& addresses,
                                                    InheritedSockets& sockets) {
  Message request{std::string(takeover_request)};
  for (const ListenAddress& address : addresses) request.push_back(address.to_string());
  std::vector<Predecessor> predecessors;
  for (PacketSocket& socket : control::connect_to_stages()) {
    if (socket.get_peer_user() != ::geteuid() ||
        control::read_process_name(socket.get_peer_pid()) != log::get_tool_name())
      continue;
    // An unrelated listener that is stopped must not use up the timeout of the predecessor.
    socket.set_timeout(transfer_timeout / 5);
    send_message(socket, request);
    std::vector<std::pair<File, bool>> ports;
    File file;
    Message message;
    while ((message = receive_message(socket, &file)).size() == 2)
      ports.emplace_back(std::exchange(file, {}), message.back() == "persistent");
    if (message != Message{"offered"}) continue;
    for (auto& [port, is_persistent] : ports) sockets.add_socket(std::move(port), is_persistent);
    socket.set_timeout(transfer_timeout);
    predecessors.push_back(Predecessor(std::move(socket)));
  }
  return predecessors;
}

void Predecessor::confirm_takeover() const {
  if (!send_message(socket_, {"ready"}) || receive_message(socket_) != Message{"confirmed"})
    throw TemporaryError("cannot take over from pp-listen ({}): it did not confirm", get_pid());
}

std::optional<Predecessor::Connection> Predecessor::receive_connection() const {
  for (Connection connection;;) {
    const Message message = receive_message(socket_, &connection.socket);
    if (message.size() != 2) return std::nullopt;
    connection.state += message.back();
    if (message.front() == "connection") return connection;
  }
}

}  // namespace runnel::pp_listen
