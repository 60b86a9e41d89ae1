#include "tools/pp-listen/transport/udp_drop_monitor.hpp"

#include <linux/sock_diag.h>
#include <sys/socket.h>

#include <array>
#include <utility>

#include "common/log/log.hpp"
#include "common/process/poller.hpp"

namespace runnel::pp_listen {
namespace {

constexpr Duration drop_check_interval{500};
constexpr int meminfo_option = 55;  // SO_MEMINFO, which the headers of Linux 3.10 do not have

}  // namespace

UdpDropMonitor::UdpDropMonitor(DataLossReporter& data_loss, Counter& lost_datagrams,
                               std::vector<Socket> sockets)
    : data_loss_(data_loss),
      lost_datagrams_(lost_datagrams),
      sockets_(std::move(sockets)),
      thread_([this] { run_check_loop(); }) {}

UdpDropMonitor::~UdpDropMonitor() {
  exit_fd_.notify_waiters();
  thread_.join();
}

void UdpDropMonitor::remove_socket(int descriptor) {
  const std::scoped_lock lock(mutex_);
  const auto socket = std::ranges::find(sockets_, descriptor, &Socket::descriptor);
  if (socket == sockets_.end()) return;
  report_drops(*socket);
  sockets_.erase(socket);
}

void UdpDropMonitor::run_check_loop() noexcept {
  try {
    for (bool is_exiting = false; !is_exiting;) {
      is_exiting =
          wait_until_readable(exit_fd_.get_descriptor(), Clock::now() + drop_check_interval);
      const std::scoped_lock lock(mutex_);
      for (Socket& socket : sockets_) report_drops(socket);
    }
  } catch (const std::exception& error) {
    log::write_message(log::Level::error, error.what());
  }
}

std::optional<uint32_t> UdpDropMonitor::read_drop_count(int descriptor) {
  std::array<uint32_t, SK_MEMINFO_VARS> meminfo{};
  socklen_t size = sizeof meminfo;
  if (::getsockopt(descriptor, SOL_SOCKET, meminfo_option, meminfo.data(), &size) != 0)
    return std::nullopt;
  return meminfo[SK_MEMINFO_DROPS];
}

void UdpDropMonitor::report_drops(Socket& socket) {
  const std::optional<uint32_t> drop_count = read_drop_count(socket.descriptor);
  if (!drop_count)
    throw_system_error(
        "cannot count dropped datagrams on {} with SO_MEMINFO, which needs Linux 4.12",
        socket.name);
  const uint32_t new_drop_count = *drop_count - std::exchange(socket.drop_count, *drop_count);
  if (new_drop_count == 0) return;
  lost_datagrams_.add_count(new_drop_count);
  data_loss_.report_loss({socket.name, new_drop_count, "datagram", socket.loss_cause});
}

}  // namespace runnel::pp_listen
