// The source's end of the ack socket: it moves packets between the sockets and an AckServerState.
// It runs on a dedicated thread, so that a sink gets its responses even while the source is blocked
// writing to that same sink.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "common/base/event_fd.hpp"
#include "common/delivery/ack_server_state.hpp"
#include "common/delivery/ack_socket.hpp"
#include "common/process/poller.hpp"

namespace runnel {

// The operations that an AckTracker needs. Unit tests implement them without sockets or a thread.
class AckTransport {
 public:
  virtual ~AckTransport() = default;

  // Returns the address to put in cursors.
  virtual uint32_t get_address() const = 0;
  // Also listens on the stable address of `source_id`, unless that is in use. A source whose id has
  // changed also calls it with its former ids.
  virtual void listen_as_source(uint64_t source_id) = 0;

  // See AckServerState for these. None of them blocks.
  virtual AckUpdate take_update() = 0;
  virtual void request_commit() = 0;
  virtual void send_backlog_report(const BacklogReport& report, bool include_sink) = 0;
  virtual void add_source_id(uint64_t source_id) = 0;
  virtual void retire_streams(std::span<const StreamId> streams) = 0;
  virtual void send_to_sink(std::span<const ack_protocol::Message> messages) = 0;
};

class AckServer final : public AckTransport {
 public:
  // Notifies `wakeup_fd` whenever take_update() may have something new.
  explicit AckServer(const EventFd& wakeup_fd);
  ~AckServer() override;

  uint32_t get_address() const override { return address_; }
  void listen_as_source(uint64_t source_id) override;
  AckUpdate take_update() override;
  void request_commit() override;
  void send_backlog_report(const BacklogReport& report, bool include_sink) override;
  void add_source_id(uint64_t source_id) override;
  void retire_streams(std::span<const StreamId> streams) override;
  void send_to_sink(std::span<const ack_protocol::Message> messages) override;

 private:
  void run_event_loop();
  void update_poller();
  void handle_readable_descriptor(int descriptor);
  void accept_peer(const File& listener);
  void receive_packet(const AckSocket& socket);
  bool flush_send_queue(const AckSocket& socket);
  void flush_send_queues();

  const EventFd& wakeup_fd_;
  uint32_t address_ = 0;
  File listener_;
  EventFd thread_wakeup_fd_;
  Poller poller_;     // used only by the server thread
  std::mutex mutex_;  // guards all members below
  bool is_closing_ = false;
  std::map<uint64_t, File> stable_listeners_;  // by source id; closed if the address is in use
  std::vector<int> unpolled_listeners_;        // descriptors that `poller_` does not have yet
  std::map<int, AckSocket> sockets_;  // by descriptor, which is also the peer id in `state_`
  AckServerState state_;
  std::set<std::string> logged_errors_;  // each is logged once: a rejected peer may keep retrying
  std::thread thread_;
};

}  // namespace runnel
