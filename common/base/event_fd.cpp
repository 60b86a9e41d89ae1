#include "common/base/event_fd.hpp"

#include <sys/eventfd.h>

#include "common/base/error.hpp"

namespace runnel {

EventFd::EventFd() : event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "an eventfd") {
  if (!event_) throw_system_error("cannot create {}", event_.get_name());
}

void EventFd::notify_waiters() const noexcept { ::eventfd_write(get_descriptor(), 1); }

void EventFd::reset_counter() const noexcept {
  eventfd_t counter = 0;
  ::eventfd_read(get_descriptor(), &counter);
}

}  // namespace runnel
