// An address to listen on, as it is written on the command line.
#pragma once

#include <string>
#include <string_view>

#include "common/net/address.hpp"

namespace runnel {

enum class Transport { tcp, tls, udp };

struct ListenAddress {
  Transport transport;
  Endpoint endpoint;

  // Parses "[udp:|tls:][HOST:]PORT". HOST defaults to 127.0.0.1. Throws UsageError if `text` is
  // malformed, and FatalError if HOST does not resolve.
  static ListenAddress parse_address(std::string_view text);

  std::string to_string() const;
  bool operator==(const ListenAddress&) const = default;
};

}  // namespace runnel
