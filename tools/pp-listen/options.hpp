// The command-line options of pp-listen.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/units.hpp"
#include "common/net/address.hpp"
#include "common/net/framer.hpp"
#include "common/net/listen_address.hpp"
#include "common/net/tls_stream.hpp"
#include "common/stream/linger.hpp"
#include "common/stream/output.hpp"
#include "common/stream/run_limits.hpp"
#include "tools/pp-listen/syslog/flume_syslog_message.hpp"

namespace runnel::pp_listen {

struct ListenOptions {
  std::vector<ListenAddress> addresses;
  std::vector<Network> proxies;
  bool tracks_flows = false;
  bool takes_over = false;
  std::vector<Network> allowed_networks;  // if empty, all senders are allowed
  TlsFiles tls;

  Framing framing = Framing::automatic;
  std::string charset;
  bool parses_syslog = false;
  bool keeps_raw = false;
  std::optional<FlumeSource> flume_source;
  std::optional<KeepFields> keep_fields;
  std::string zone;

  size_t max_line = mebibyte;
  size_t max_buffered = 64 * mebibyte;
  size_t max_connections = 50'000;
  Duration handshake_timeout = std::chrono::seconds(10);
  Duration idle_timeout = std::chrono::minutes(3);

  std::optional<std::string> port_file;
  RunLimits limits;
  Duration linger = Linger::default_max_delay;
  OutputOptions output;

  void add_flags(Command& command);
  // Throws UsageError if a value is out of range or two flags conflict.
  void validate_flags() const;
  bool has_transport(Transport transport) const;
};

}  // namespace runnel::pp_listen
