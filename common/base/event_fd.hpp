// An eventfd(2): a descriptor that another thread or a signal handler makes readable, to wake the
// thread that polls it.
#pragma once

#include "common/base/file.hpp"

namespace runnel {

class EventFd {
 public:
  EventFd();
  int get_descriptor() const { return event_.get_descriptor(); }

  // Makes the descriptor readable until reset_counter(). Async-signal-safe.
  void notify_waiters() const noexcept;
  void reset_counter() const noexcept;

 private:
  File event_;
};

}  // namespace runnel
