// Parses the header of HAProxy's PROXY protocol, version 1 or 2, at the start of a connection or
// datagram.
#pragma once

#include <optional>
#include <string_view>

#include "common/net/address.hpp"

namespace runnel::pp_listen {

struct ProxyHeader {
  enum class Status {
    incomplete,  // the input is a prefix of a possible header
    absent,
    malformed,
    complete,
  };

  Status status;
  size_t size = 0;                 // 0 if the end of the header is unknown
  std::optional<Endpoint> source;  // none for LOCAL, UNKNOWN and non-IP sockets
  std::string_view error;          // set if the status is `malformed`

  // The values of version 2 TLVs, or empty if absent. They are views into the parsed bytes.
  std::string_view authority;
  std::string_view unique_id;
  std::string_view client_cn;  // set only if the proxy verified the certificate
  std::string_view aws_vpce_id;
};

// Any result other than `incomplete` is final: appending to `bytes` does not change it.
ProxyHeader parse_proxy_header(std::string_view bytes);

}  // namespace runnel::pp_listen
