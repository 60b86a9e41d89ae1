// The messages on a stage's control socket. A connection has one request. CONTROL SOCKET in
// runnel-internals(7) lists the messages.
//
// A message is one packet of fields, of which the first is its type. The type of a request includes
// its version, and a stage closes the connection of a request that it does not know.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/packet_socket.hpp"
#include "common/base/units.hpp"
#include "common/metrics/metric.hpp"
#include "common/process/stall.hpp"

namespace runnel::control {

inline constexpr std::string_view socket_prefix = "@runnel-control-";
inline constexpr std::string_view status_request = "status 1";
inline constexpr std::string_view tap_request = "tap 1";
inline constexpr size_t max_packet_size = 64 * kibibyte;

using Message = std::vector<std::string>;

// Each field is its size in decimal, a colon, and its bytes.
std::string encode_message(const Message& message);
// Returns no fields if `packet` is malformed.
Message decode_message(std::string_view packet);

inline bool send_message(const PacketSocket& socket, const Message& message, int descriptor = -1) {
  return socket.send_packet(encode_message(message), descriptor);
}
// Returns no fields at the timeout, or if the peer has disconnected.
inline Message receive_message(const PacketSocket& socket, File* file = nullptr) {
  return decode_message(socket.receive_packet(max_packet_size, file));
}

struct StageStatus {
  std::string tool;
  bool reads_stdin = false;
  std::vector<Wait> waits;  // the longest first
  std::vector<MetricSample> samples;

  // Ignores the samples that have labels.
  std::optional<double> find_metric(std::string_view name) const;
};

void send_status(const PacketSocket& socket, const StageStatus& status);
// Returns nullopt unless a whole status has arrived by `deadline`. Its text is not escaped.
std::optional<StageStatus> receive_status(const PacketSocket& socket, Clock::time_point deadline);

// Connects to the other stages in this network namespace that this user may inspect. A stopped
// process is among them, although it does not respond.
std::vector<PacketSocket> connect_to_stages();

// Returns the content of /proc/`pid`/`name`, or "" if the process has exited or hides that file.
std::string read_process_file(pid_t pid, std::string_view name);
// Returns the command name of a process, or "" if it has exited.
std::string read_process_name(pid_t pid);

}  // namespace runnel::control
