#include "common/control/control_server.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/control/control_protocol.hpp"
#include "common/log/log.hpp"

namespace runnel::control {
namespace {

constexpr size_t max_client_count = 32;
constexpr size_t max_tap_count = 4;
constexpr Duration client_timeout = std::chrono::seconds(5);
// The queue is polled, so that a record costs the stage no system call.
constexpr int tap_poll_millis = 10;

// Copies the records of one TapQueue to a non-blocking pipe.
class TapWriter {
 public:
  TapWriter(Taps& taps, const File& pipe, bool selects_marked)
      : queue_(taps, selects_marked), pipe_(pipe) {}

  bool is_blocked() const { return !unwritten_.empty(); }
  uint64_t get_missed_count() const { return queue_.get_missed_count(); }

  // Writes as much as the pipe takes. Returns false if it has no reader.
  bool write_lines() {
    if (unwritten_.empty()) take_lines();
    if (unwritten_.empty()) return true;
    const ssize_t size = ::write(pipe_.get_descriptor(), unwritten_.data(), unwritten_.size());
    unwritten_.remove_prefix(std::max<ssize_t>(size, 0));
    return size >= 0 || errno == EAGAIN || errno == EINTR;
  }

  // Returns the number of records that were not written whole.
  uint64_t discard_lines() {
    const auto count = std::ranges::count(unwritten_, '\n');
    take_lines();
    return count + std::ranges::count(unwritten_, '\n');
  }

 private:
  void take_lines() {
    queue_.take_lines(lines_);
    unwritten_ = lines_.get_view();
  }

  TapQueue queue_;
  const File& pipe_;
  Buffer lines_;
  std::string_view unwritten_;
};

}  // namespace

ControlServer::ControlServer(StageContext& context) : context_(context) {
  try {
    listener_ = PacketSocket::listen_on_name(std::string(socket_prefix) + generate_random_id());
  } catch (const SystemError& error) {
    log::debug("ev-ps and ev-tap cannot reach this stage: {}", error.what());
  }
}

ControlServer::~ControlServer() {
  // It ends the waits of the threads, which can then still send.
  for (const Client& client : clients_) ::shutdown(client.socket->get_descriptor(), SHUT_RD);
  for (const Client& client : clients_) client.socket->set_timeout({});
}

bool ControlServer::try_accept_client() {
  clients_.remove_if([](const Client& client) { return client.is_finished.load(); });
  try {
    auto socket = PacketSocket::accept_connection(listener_, "a control connection");
    if (!socket || clients_.size() >= max_client_count ||
        (socket->get_peer_user() != ::geteuid() && socket->get_peer_user() != 0)) {
      return true;
    }
    socket->set_timeout(client_timeout);
    std::list<Client> new_clients(1);
    Client& client = new_clients.front();
    client.socket = std::make_shared<PacketSocket>(std::move(*socket));
    client.thread = std::jthread([this, &client] {
      try {
        serve_request(client.socket);
      } catch (const std::exception& error) {
        log::debug("a control request failed: {}", error.what());
      }
      // A handler that has kept the socket continues the connection.
      if (client.socket.use_count() == 1) ::shutdown(client.socket->get_descriptor(), SHUT_RDWR);
      client.is_finished = true;
    });
    clients_.splice(clients_.end(), new_clients);
    return true;
  } catch (const std::exception& error) {
    log::debug("cannot serve a control client: {}", error.what());
    return false;
  }
}

void ControlServer::serve_request(const std::shared_ptr<PacketSocket>& socket) {
  File pipe;
  const Message request = receive_message(*socket, &pipe);
  if (request.empty()) return;
  if (request[0] == status_request) {
    // A sample may take a second, so the waits are listed after it.
    std::vector<MetricSample> samples = context_.metrics.read_samples();
    send_status(*socket, {std::string(log::get_tool_name()), context_.control.reads_stdin,
                          context_.stalls.list_waits(Clock::now()), std::move(samples)});
  } else if (request[0] == tap_request && pipe) {
    if (++tap_count_ <= max_tap_count) {
      serve_tap(*socket, pipe, request.back() == "marked");
    } else {
      send_message(*socket, {"error", fmt::format("it already has {} taps", max_tap_count)});
    }
    --tap_count_;
  } else if (const ControlHooks::Handler handler = context_.control.get_handler()) {
    handler(request, socket);
  }
}

// The count of missed records is sent only on request and at the end, so that the socket's buffer
// always has room for it.
void ControlServer::serve_tap(const PacketSocket& socket, const File& pipe, bool selects_marked) {
  ::fcntl(pipe.get_descriptor(), F_SETFL, O_NONBLOCK);
  TapWriter writer(context_.control.taps, pipe, selects_marked);
  send_message(socket, {"attached"});
  while (writer.write_lines()) {
    std::array<pollfd, 2> requests{
        {{socket.get_descriptor(), POLLIN, 0},
         {writer.is_blocked() ? pipe.get_descriptor() : -1, POLLOUT, 0}}};
    ::poll(requests.data(), requests.size(), writer.is_blocked() ? -1 : tap_poll_millis);
    if (requests[0].revents == 0) continue;
    if (receive_message(socket).empty()) break;
    send_message(socket, {"missed", std::to_string(writer.get_missed_count())});
  }
  if (writer.write_lines()) writer.write_lines();  // the rest of one block, and the last block
  const uint64_t discarded_count = writer.discard_lines();
  send_message(socket, {"end", std::to_string(writer.get_missed_count() + discarded_count)});
}

}  // namespace runnel::control
