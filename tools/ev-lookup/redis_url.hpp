// The value of --redis: redis://[USER@]HOST[:PORT][/DATABASE], or rediss:// for TLS.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace runnel::ev_lookup {

struct RedisUrl {
  bool uses_tls = false;
  std::string user;
  std::string host;
  uint16_t port = 6379;
  uint32_t database = 0;

  // Throws a UsageError that does not quote `text`, which may have a password.
  static RedisUrl parse_url(std::string_view text);

  std::string describe_server() const;  // "Redis at HOST:PORT"
};

}  // namespace runnel::ev_lookup
