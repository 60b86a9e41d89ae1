// What a stage offers through its control socket, besides its metrics and its waits.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "common/base/packet_socket.hpp"
#include "common/process/taps.hpp"

namespace runnel {

// Any thread may call it.
class ControlHooks {
 public:
  // Serves a request that only this tool knows, on the client's own thread. It may outlive the
  // tool's objects, and it ignores an unknown `request`.
  using Handler = std::function<void(const std::vector<std::string>& request,
                                     const std::shared_ptr<PacketSocket>& client)>;

  Taps taps;
  std::atomic<bool> reads_stdin = false;

  void set_handler(Handler handler) {
    const std::scoped_lock lock(mutex_);
    handler_ = std::move(handler);
  }
  Handler get_handler() const {
    const std::scoped_lock lock(mutex_);
    return handler_;
  }

 private:
  mutable std::mutex mutex_;
  Handler handler_;
};

}  // namespace runnel
