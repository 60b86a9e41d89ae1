#include "common/net/listen_address.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/net/resolver.hpp"

namespace runnel {

ListenAddress ListenAddress::parse_address(std::string_view text) {
  std::string_view remaining = text;
  Transport transport = Transport::tcp;
  if (consume_prefix(remaining, "udp:")) {
    transport = Transport::udp;
  } else if (consume_prefix(remaining, "tls:")) {
    transport = Transport::tls;
  } else {
    consume_prefix(remaining, "tcp:");
  }
  const size_t colon = remaining.rfind(':');
  const bool has_host = colon != std::string_view::npos;
  const auto port = parse_integer<uint16_t>(has_host ? remaining.substr(colon + 1) : remaining);
  std::string_view host = has_host ? remaining.substr(0, colon) : "127.0.0.1";
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  if (has_brackets) host = host.substr(1, host.size() - 2);
  if (!port || host.empty() ||
      host.find_first_of(has_brackets ? "/" : "/:") != std::string_view::npos) {
    throw UsageError(
        "'{}' is not [udp:|tls:][HOST:]PORT, such as 5240, udp:0.0.0.0:514 or [::]:5240", text);
  }
  const auto address = Address::parse_address(host);
  return {transport,
          {address ? *address : resolve_host(std::string(host)).addresses.front(), *port}};
}

std::string ListenAddress::to_string() const {
  if (transport == Transport::tcp) return endpoint.to_string();
  return (transport == Transport::udp ? "udp:" : "tls:") + endpoint.to_string();
}

}  // namespace runnel
