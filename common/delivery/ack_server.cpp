#include "common/delivery/ack_server.hpp"

#include <utility>

#include "common/base/error.hpp"
#include "common/log/log.hpp"

namespace runnel {
namespace {

constexpr Duration failure_retry_delay{100};

}  // namespace

AckServer::AckServer(const EventFd& wakeup_fd)
    : wakeup_fd_(wakeup_fd),
      listener_(AckSocket::listen_on_random_address(address_)),
      poller_{listener_.get_descriptor(), thread_wakeup_fd_.get_descriptor()},
      thread_([this] { run_event_loop(); }) {}

AckServer::~AckServer() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  thread_wakeup_fd_.notify_waiters();
  thread_.join();
}

void AckServer::listen_as_source(uint64_t source_id) {
  const std::scoped_lock lock(mutex_);
  File& listener = stable_listeners_[source_id];
  if (listener) return;
  listener = AckSocket::listen_on_address(BacklogReport::get_source_address(source_id));
  if (listener) unpolled_listeners_.push_back(listener.get_descriptor());
  thread_wakeup_fd_.notify_waiters();
}

AckUpdate AckServer::take_update() {
  const std::scoped_lock lock(mutex_);
  return state_.take_update();
}

void AckServer::request_commit() {
  const std::scoped_lock lock(mutex_);
  state_.request_commit();
  flush_send_queues();
}

void AckServer::send_backlog_report(const BacklogReport& report, bool include_sink) {
  const std::scoped_lock lock(mutex_);
  BacklogReport completed_report = report;
  for (const auto& [source_id, listener] : stable_listeners_) {
    if (source_id != report.source_id) completed_report.former_source_ids.push_back(source_id);
  }
  state_.queue_backlog_report(completed_report, include_sink);
  flush_send_queues();
}

void AckServer::add_source_id(uint64_t source_id) {
  const std::scoped_lock lock(mutex_);
  state_.add_source_id(source_id);
  flush_send_queues();
}

void AckServer::retire_streams(std::span<const StreamId> streams) {
  const std::scoped_lock lock(mutex_);
  state_.retire_streams(streams);
  flush_send_queues();
}

void AckServer::send_to_sink(std::span<const ack_protocol::Message> messages) {
  const std::scoped_lock lock(mutex_);
  state_.queue_for_sink(messages);
  flush_send_queues();
}

// Sends from the calling thread, because the process may be about to exit. The server thread sends
// whatever the socket buffers cannot take now.
void AckServer::flush_send_queues() {
  for (const auto& [descriptor, socket] : sockets_) {
    if (!flush_send_queue(socket)) thread_wakeup_fd_.notify_waiters();
  }
}

// Returns whether the queue is now empty.
bool AckServer::flush_send_queue(const AckSocket& socket) {
  return state_.flush_send_queue(socket.get_descriptor(), [&](std::string_view packet) {
    return socket.try_send_packet(packet);
  });
}

void AckServer::run_event_loop() {
  // A failure, such as reaching the descriptor limit, must not end the process or starve the other
  // peers. Its descriptor stays ready, so the operation is retried after a delay.
  bool has_failed = false;
  const auto try_operation = [&](const auto& operation) {
    try {
      operation();
    } catch (const SystemError& error) {
      has_failed = true;
      log::write_rate_limited("ack server", "{}; retrying{}", error.what(),
                              error.get_errno() == EMFILE ? " (see ulimit -n)" : "");
    }
  };
  std::unique_lock lock(mutex_);
  while (!is_closing_) {
    try_operation([this] { update_poller(); });
    lock.unlock();
    if (std::exchange(has_failed, false)) std::this_thread::sleep_for(failure_retry_delay);
    const Poller::Events& events = poller_.wait_until(never);
    lock.lock();
    for (const Poller::Event& event : events) {
      if (event.is_readable) try_operation([&] { handle_readable_descriptor(event.descriptor); });
    }
    wakeup_fd_.notify_waiters();
  }
  flush_send_queues();  // the responses to the last events
}

// Sends queued packets, and polls for writability only those sockets whose buffers are full.
void AckServer::update_poller() {
  for (; !unpolled_listeners_.empty(); unpolled_listeners_.pop_back())
    poller_.add_descriptor(unpolled_listeners_.back());
  for (const auto& [descriptor, socket] : sockets_) {
    poller_.set_interest(descriptor, flush_send_queue(socket) ? Poller::Interest::read
                                                              : Poller::Interest::read_write);
  }
}

void AckServer::handle_readable_descriptor(int descriptor) {
  if (descriptor == thread_wakeup_fd_.get_descriptor()) {
    thread_wakeup_fd_.reset_counter();
  } else if (descriptor == listener_.get_descriptor()) {
    accept_peer(listener_);
  } else if (const auto socket = sockets_.find(descriptor); socket != sockets_.end()) {
    receive_packet(socket->second);
  } else {
    for (const auto& [source_id, listener] : stable_listeners_) {
      if (listener.get_descriptor() == descriptor) accept_peer(listener);
    }
  }
}

void AckServer::accept_peer(const File& listener) {
  std::optional<AckSocket> socket = AckSocket::accept_peer(listener);
  if (!socket) return;
  const int descriptor = socket->get_descriptor();
  poller_.add_descriptor(descriptor);
  sockets_.emplace(descriptor, std::move(*socket));
  state_.add_peer(descriptor);
}

// Destroys `socket` if the peer has disconnected or is rejected.
void AckServer::receive_packet(const AckSocket& socket) {
  const int descriptor = socket.get_descriptor();
  if (const std::string packet = socket.receive_packet(); !packet.empty()) {
    const std::optional<std::string> error = state_.handle_packet(descriptor, packet);
    if (!error) return;
    // Log before responding: a rejected sink exits, and the broken pipe then ends this process.
    if (logged_errors_.insert(*error).second)
      log::error("rejected the ack connection from pid {}: {}", socket.get_peer_pid(), *error);
    flush_send_queue(socket);
  }
  poller_.remove_descriptor(descriptor);
  state_.remove_peer(descriptor);
  sockets_.erase(descriptor);
}

}  // namespace runnel
