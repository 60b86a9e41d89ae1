#include "tools/pp-listen/transport/socket_poller.hpp"

#include "common/base/error.hpp"

namespace runnel::pp_listen {
namespace {

constexpr uint32_t read_events = EPOLLIN | EPOLLET | SocketPoller::hangup_or_urgent_events;

int create_epoll() {
  const int descriptor = ::epoll_create1(EPOLL_CLOEXEC);
  if (descriptor < 0) throw_system_error("cannot create an epoll instance");
  return descriptor;
}

void control_epoll(int epoll, int operation, const File& file, epoll_event event) {
  if (::epoll_ctl(epoll, operation, file.get_descriptor(), &event) != 0)
    throw_system_error("cannot poll {}", file.get_name());
}

}  // namespace

SocketPoller::SocketPoller(asio::io_context& io)
    : sockets_(create_epoll(), "the connections"), wakeup_epoll_(io, create_epoll()) {
  control_epoll(wakeup_epoll_.native_handle(), EPOLL_CTL_ADD, sockets_, {EPOLLONESHOT, {}});
}

std::error_code SocketPoller::add_socket(const File& socket, void* data) const {
  epoll_event event{read_events, {.ptr = data}};
  const int result =
      ::epoll_ctl(sockets_.get_descriptor(), EPOLL_CTL_ADD, socket.get_descriptor(), &event);
  return {result == 0 ? 0 : errno, std::generic_category()};
}

void SocketPoller::remove_socket(const File& socket) const {
  control_epoll(sockets_.get_descriptor(), EPOLL_CTL_DEL, socket, {});
}

void SocketPoller::set_direction(const File& socket, void* data, bool is_writing) const {
  control_epoll(sockets_.get_descriptor(), EPOLL_CTL_MOD, socket,
                {is_writing ? EPOLLOUT | EPOLLET : read_events, {.ptr = data}});
}

std::span<const epoll_event> SocketPoller::poll_events() {
  const int count = ::epoll_wait(sockets_.get_descriptor(), events_.data(), max_events, 0);
  if (count < 0 && errno != EINTR) throw_system_error("cannot poll {}", sockets_.get_name());
  return std::span(events_).first(std::max(count, 0));
}

void SocketPoller::request_wakeup() {
  if (std::exchange(is_wakeup_requested_, true)) return;
  control_epoll(wakeup_epoll_.native_handle(), EPOLL_CTL_MOD, sockets_,
                {EPOLLIN | EPOLLONESHOT, {}});
  wakeup_epoll_.async_wait(asio::posix::descriptor_base::wait_read, [this](error_code) {
    is_wakeup_requested_ = false;
    epoll_event event{};
    ::epoll_wait(wakeup_epoll_.native_handle(), &event, 1, 0);  // disables the one-shot entry
  });
}

}  // namespace runnel::pp_listen
