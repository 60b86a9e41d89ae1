// Reports the datagrams that the kernel drops on UDP sockets as lost data. It has a thread of its
// own, because most drops happen while the main thread is blocked in a write to stdout.
#pragma once

#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "common/base/event_fd.hpp"
#include "common/process/stage_context.hpp"

namespace runnel::pp_listen {

class UdpDropMonitor {
 public:
  struct Socket {
    int descriptor;  // must stay open until the monitor is destroyed
    std::string name;
    std::string loss_cause;
    uint32_t drop_count = 0;  // the last value of the kernel's counter, which wraps
  };

  // Returns the kernel's counter, or nullopt and sets errno.
  static std::optional<uint32_t> read_drop_count(int descriptor);

  UdpDropMonitor(DataLossReporter& data_loss, Counter& lost_datagrams, std::vector<Socket> sockets);
  UdpDropMonitor(const UdpDropMonitor&) = delete;
  // Reports the drops since the last check.
  ~UdpDropMonitor();

  // Reports the drops so far on `descriptor`, and no later ones. Any thread may call it.
  void remove_socket(int descriptor);

 private:
  void run_check_loop() noexcept;
  void report_drops(Socket& socket);

  DataLossReporter& data_loss_;
  Counter& lost_datagrams_;
  std::mutex mutex_;
  std::vector<Socket> sockets_;
  EventFd exit_fd_;
  std::thread thread_;
};

}  // namespace runnel::pp_listen
