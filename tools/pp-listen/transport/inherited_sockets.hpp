// The bound sockets that this process has got from systemd, or from the pp-listen that it replaces.
// A listener uses one of them instead of binding its address.
#pragma once

#include <vector>

#include "common/base/file.hpp"
#include "common/net/listen_address.hpp"

namespace runnel::pp_listen {

struct InheritedSocket {
  File file;
  ListenAddress address;       // its transport is tcp or udp
  bool is_persistent = false;  // systemd keeps it open, for the next process
};

// Returns whether one socket could serve both addresses.
inline bool is_same_socket(const ListenAddress& left, const ListenAddress& right) {
  return left.endpoint == right.endpoint &&
         (left.transport == Transport::udp) == (right.transport == Transport::udp);
}

class InheritedSockets {
 public:
  // Adds the sockets of $LISTEN_FDS. $LISTEN_PID is ignored, because it names the pipeline's shell.
  void add_activated_sockets();
  // Closes `file` if it is no IP socket.
  void add_socket(File file, bool is_persistent);

  // Returns a closed file if there is no socket for `requested`.
  InheritedSocket take_socket(const ListenAddress& requested);

  // Logs a warning for each socket whose address no listener has requested.
  void log_unused_sockets() const;

 private:
  std::vector<InheritedSocket> sockets_;
};

}  // namespace runnel::pp_listen
