// Waits for any of a set of descriptors, with level-triggered epoll(7). A Poller has a descriptor
// of its own, which is readable while one in the set is ready, so pollers can be nested.
//
// One thread uses a Poller at a time. Constructing one takes a descriptor, so construct it at
// startup: a tool must still wait and shut down when its input has used up the descriptor limit.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/file.hpp"
#include "common/process/shutdown.hpp"

namespace runnel {

class Poller {
 public:
  enum class Interest { none, read, read_write };

  struct Event {
    int descriptor;
    uint32_t label;
    bool is_readable;  // also at the end of input, or on an error; if false, it is writable
  };

  struct Events : std::vector<Event> {
    bool is_readable(int descriptor) const;
  };

  Poller(std::initializer_list<int> descriptors = {});
  int get_descriptor() const { return epoll_.get_descriptor(); }

  // Watches `descriptor` for reading, and reports it with `label`. -1 is ignored. A regular file is
  // always readable, as with poll(2), but does not make get_descriptor() readable.
  void add_descriptor(int descriptor, uint32_t label = 0);
  // Call before closing a descriptor that is a regular file or has a duplicate in any process.
  // Other descriptors leave the set when they are closed, and must not be removed after that.
  void remove_descriptor(int descriptor);
  // `descriptor` has been added, or is -1. An unchanged interest costs no system call.
  void set_interest(int descriptor, Interest interest);

  // Ends one wait: the one during which the shutdown is requested, or else the next one.
  void watch_shutdown(const ShutdownToken& shutdown);
  // Makes wait_until() throw BrokenPipeError once stdout has no reader. Replacing stdout may not
  // end this, so use another Poller after that.
  void watch_stdout();

  // Returns the ready descriptors, valid until the next call. There are none if `deadline` passes,
  // or if a shutdown request or a signal ends the wait.
  const Events& wait_until(Clock::time_point deadline = never);
  const Events& poll_events() { return wait_until(Clock::time_point()); }

 private:
  struct Registration {
    uint32_t label = 0;
    Interest interest = Interest::none;
  };

  bool try_control_epoll(int operation, int descriptor, uint32_t events, uint64_t data) const;

  File epoll_;
  std::map<int, Registration> registrations_;
  std::vector<int> regular_files_;  // those with an interest, which epoll does not accept
  Events events_;
};

// For a single wait, which cannot fail at the descriptor limit. Waits until `descriptor` or
// `interrupt_descriptor` is readable, a signal arrives, or `deadline` passes. Either may be -1.
// Returns whether `descriptor` is readable.
bool wait_until_readable(int descriptor, Clock::time_point deadline, int interrupt_descriptor = -1);

}  // namespace runnel
