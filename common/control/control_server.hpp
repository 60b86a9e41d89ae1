// A stage's control socket, for its own user and root. Each client gets a thread, so neither a
// blocked stage nor a slow client delays a response. An unused socket costs one descriptor.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <thread>

#include "common/base/packet_socket.hpp"
#include "common/process/stage_context.hpp"

namespace runnel::control {

class ControlServer {
 public:
  // If the socket cannot be created, the stage runs without it.
  explicit ControlServer(StageContext& context);
  ControlServer(const ControlServer&) = delete;
  // Gives each tap what its pipe can still take, and ends all connections.
  ~ControlServer();

  // The descriptor is readable when a client is waiting. It is -1 if there is no socket.
  int get_descriptor() const { return listener_.get_descriptor(); }
  // Returns false if the process lacks a descriptor or a thread for the client.
  bool try_accept_client();

 private:
  struct Client {
    std::shared_ptr<PacketSocket> socket;
    std::atomic<bool> is_finished = false;
    std::jthread thread;
  };

  void serve_request(const std::shared_ptr<PacketSocket>& socket);
  void serve_tap(const PacketSocket& socket, const File& pipe, bool selects_marked);

  StageContext& context_;
  File listener_;
  std::atomic<size_t> tap_count_ = 0;
  std::list<Client> clients_;
};

}  // namespace runnel::control
