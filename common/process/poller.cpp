#include "common/process/poller.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <span>

#include "common/base/error.hpp"

namespace runnel {
namespace {

// The data of an epoll event is the label in the high half and the descriptor in the low half, or
// one of these, whose low halves are not descriptors.
constexpr uint64_t shutdown_event = UINT64_MAX;
constexpr uint64_t stdout_event = UINT64_MAX - 1;

constexpr int max_events_per_wait = 64;

int compute_timeout_millis(Clock::time_point deadline) {
  if (deadline == never) return -1;
  const auto remaining = std::chrono::ceil<Duration>(deadline - Clock::now());
  return static_cast<int>(std::clamp<int64_t>(remaining.count(), 0, INT_MAX));
}

}  // namespace

bool Poller::Events::is_readable(int descriptor) const {
  const auto event = std::ranges::find(*this, descriptor, &Event::descriptor);
  return event != end() && event->is_readable;
}

Poller::Poller(std::initializer_list<int> descriptors)
    : epoll_(::epoll_create1(EPOLL_CLOEXEC), "an epoll instance") {
  if (!epoll_) throw_system_error("cannot create {}", epoll_.get_name());
  for (const int descriptor : descriptors) add_descriptor(descriptor);
}

// Returns false if epoll does not support the type of `descriptor`.
bool Poller::try_control_epoll(int operation, int descriptor, uint32_t events,
                               uint64_t data) const {
  epoll_event event{events, {.u64 = data}};
  if (::epoll_ctl(get_descriptor(), operation, descriptor, &event) == 0) return true;
  if (errno != EPERM) throw_system_error("cannot poll descriptor {}", descriptor);
  return false;
}

void Poller::add_descriptor(int descriptor, uint32_t label) {
  if (descriptor < 0) return;
  registrations_[descriptor] = {.label = label};
  set_interest(descriptor, Interest::read);
}

void Poller::remove_descriptor(int descriptor) {
  set_interest(descriptor, Interest::none);
  registrations_.erase(descriptor);
}

void Poller::set_interest(int descriptor, Interest interest) {
  if (descriptor < 0) return;
  Registration& registration = registrations_.at(descriptor);
  if (interest == registration.interest) return;
  // epoll reports a hang-up whatever the event mask, so `none` takes the descriptor out of it.
  int operation = registration.interest == Interest::none ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
  if (interest == Interest::none) operation = EPOLL_CTL_DEL;
  const uint32_t events = interest == Interest::read_write ? EPOLLIN | EPOLLOUT : EPOLLIN;
  const uint64_t data = uint64_t{registration.label} << 32 | descriptor;
  std::erase(regular_files_, descriptor);
  if (!try_control_epoll(operation, descriptor, events, data) && interest != Interest::none) {
    regular_files_.push_back(descriptor);
  }
  registration.interest = interest;
}

void Poller::watch_shutdown(const ShutdownToken& shutdown) {
  try_control_epoll(EPOLL_CTL_ADD, shutdown.get_descriptor(), EPOLLIN | EPOLLONESHOT,
                    shutdown_event);
}

// The empty event mask leaves only errors and hang-ups. A regular file has neither.
void Poller::watch_stdout() { try_control_epoll(EPOLL_CTL_ADD, STDOUT_FILENO, 0, stdout_event); }

const Poller::Events& Poller::wait_until(Clock::time_point deadline) {
  events_.clear();
  for (const int descriptor : regular_files_) {
    events_.push_back({descriptor, registrations_.at(descriptor).label, true});
  }
  std::array<epoll_event, max_events_per_wait> ready;
  const int ready_count = ::epoll_wait(get_descriptor(), ready.data(), max_events_per_wait,
                                       events_.empty() ? compute_timeout_millis(deadline) : 0);
  if (ready_count < 0 && errno != EINTR) throw_system_error("cannot poll for input");
  for (const epoll_event& event : std::span(ready).first(std::max(ready_count, 0))) {
    const uint64_t data = event.data.u64;
    if (data == stdout_event) throw BrokenPipeError();
    if (data == shutdown_event) continue;
    events_.push_back({static_cast<int>(data & UINT32_MAX), static_cast<uint32_t>(data >> 32),
                       (event.events & ~uint32_t{EPOLLOUT}) != 0});
  }
  return events_;
}

bool wait_until_readable(int descriptor, Clock::time_point deadline, int interrupt_descriptor) {
  std::array<pollfd, 2> requests{{{descriptor, POLLIN, 0}, {interrupt_descriptor, POLLIN, 0}}};
  if (::poll(requests.data(), requests.size(), compute_timeout_millis(deadline)) < 0 &&
      errno != EINTR) {
    throw_system_error("cannot poll descriptor {}", descriptor);
  }
  return requests[0].revents != 0;
}

}  // namespace runnel
