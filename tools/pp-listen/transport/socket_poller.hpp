// Finds the connections that need a turn, with edge-triggered epoll(7). Asio's own waits would cost
// a system call for each read, and would wake its loop for each packet while the server lingers.
#pragma once

#include <sys/epoll.h>

#include <array>
#include <span>
#include <system_error>

#include "common/base/file.hpp"
#include "tools/pp-listen/transport/sockets.hpp"

#include <boost/asio/posix/stream_descriptor.hpp>

namespace runnel::pp_listen {

class SocketPoller {
 public:
  // After these events a short read does not show that the socket is drained.
  static constexpr uint32_t hangup_or_urgent_events = EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI;

  explicit SocketPoller(asio::io_context& io);

  // `data` is reported in epoll_event::data.ptr. A socket leaves the set when it is closed. It
  // fails at the kernel's limit on memory or on watches.
  std::error_code add_socket(const File& socket, void* data) const;
  // Closing a socket removes it only if no other process has it.
  void remove_socket(const File& socket) const;
  // Makes `socket` report that it is writable, or else readable. It does so if it already is.
  void set_direction(const File& socket, void* data, bool is_writing) const;

  // Returns some of the new events, without blocking. There may be more if it returns `max_events`.
  static constexpr size_t max_events = 256;
  std::span<const epoll_event> poll_events();

  // Makes the Asio loop run a handler once there is an event.
  void request_wakeup();

 private:
  File sockets_;
  // It contains only `sockets_`, as a one-shot entry, and so is silent until request_wakeup().
  asio::posix::stream_descriptor wakeup_epoll_;
  bool is_wakeup_requested_ = false;
  std::array<epoll_event, max_events> events_{};
};

}  // namespace runnel::pp_listen
