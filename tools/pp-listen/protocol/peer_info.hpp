// Identifies the sender of a connection or datagram, and applies --allow to it.
//
// Only the PROXY header of a peer listed in --proxy is trusted. If that header is missing or
// malformed, the events are still delivered: they are marked, and have the socket's address.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/pp-listen/options.hpp"
#include "tools/pp-listen/protocol/proxy_header.hpp"

namespace runnel::pp_listen {

// The shared header names, and those that only pp-listen sets.
namespace header {
using namespace runnel::header;
inline constexpr HeaderName authority{"authority"};
inline constexpr HeaderName unique_id{"unique_id"};
inline constexpr HeaderName client_cn{"client_cn"};
inline constexpr HeaderName aws_vpce_id{"aws_vpce_id"};
}  // namespace header

inline constexpr std::string_view unlisted_proxy_mark =
    "a PROXY header from a peer that is not listed in --proxy";

struct PeerInfo {
  Endpoint endpoint;
  ListenAddress local_address;
  std::optional<Address> proxy;
  std::vector<std::pair<HeaderName, std::string>> headers;  // from the PROXY header or TLS
  std::string error;                                        // the mark of all its events

  // Uses only the addresses of the socket. apply_proxy_header() may change the result.
  static PeerInfo create_from_socket(const Endpoint& peer, const ListenAddress& local_address,
                                     const ListenOptions& options);

  // Applies `proxy_header`, which was parsed from the start of `unread`, and removes its bytes from
  // `unread`. Returns those bytes if they are not trusted: the header of an unlisted peer (without
  // its CRLF), or a malformed header whose size is known.
  std::string_view apply_proxy_header(const ProxyHeader& proxy_header, std::string_view& unread);

  // Returns the mark of the bytes that apply_proxy_header() returned.
  std::string_view get_untrusted_header_mark() const {
    return proxy ? std::string_view(error) : unlisted_proxy_mark;
  }

  // Does nothing if `value` is empty or `name` is already set.
  void add_header(HeaderName name, std::string_view value);

  // Returns whether --allow admits this sender, and logs a warning if it does not.
  bool is_allowed(const ListenOptions& options) const;

  bool operator==(const PeerInfo&) const = default;
};

}  // namespace runnel::pp_listen
