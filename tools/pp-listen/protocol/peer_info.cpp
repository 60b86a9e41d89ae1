#include "tools/pp-listen/protocol/peer_info.hpp"

#include <algorithm>

#include "common/log/log.hpp"

namespace runnel::pp_listen {
namespace {

bool is_in_networks(const std::vector<Network>& networks, const Address& address) {
  return std::ranges::any_of(
      networks, [&](const Network& network) { return network.contains_address(address); });
}

}  // namespace

PeerInfo PeerInfo::create_from_socket(const Endpoint& peer, const ListenAddress& local_address,
                                      const ListenOptions& options) {
  return {
      peer, local_address,
      is_in_networks(options.proxies, peer.address) ? std::optional(peer.address) : std::nullopt};
}

std::string_view PeerInfo::apply_proxy_header(const ProxyHeader& proxy_header,
                                              std::string_view& unread) {
  if (!proxy && proxy_header.status != ProxyHeader::Status::complete) return {};
  const std::string_view text = unread.substr(0, proxy_header.size);
  unread.remove_prefix(proxy_header.size);
  if (!proxy) {
    log::write_rate_limited(
        "unlisted proxy",
        "ignoring the PROXY header from untrusted peer {}; if it is your proxy, add --proxy {}",
        endpoint.to_string(), endpoint.address.to_string());
    return text.starts_with('P') ? text.substr(0, text.size() - 2) : text;
  }
  if (proxy_header.status == ProxyHeader::Status::complete) {
    endpoint = proxy_header.source.value_or(endpoint);
    add_header(header::authority, proxy_header.authority);
    add_header(header::unique_id, proxy_header.unique_id);
    add_header(header::client_cn, proxy_header.client_cn);
    add_header(header::aws_vpce_id, proxy_header.aws_vpce_id);
    return {};
  }
  if (proxy_header.status == ProxyHeader::Status::malformed) {
    error = fmt::format("bad PROXY header: {}", proxy_header.error);
    log::write_rate_limited(
        "bad header", "proxy {} sent a {}; its records are marked, and have the proxy's address",
        endpoint.to_string(), error);
    return text;
  }
  error = "no PROXY header";
  log::write_rate_limited("no header",
                          "{} is listed in --proxy, but its records are marked \"{}\"; {}",
                          endpoint.to_string(), error,
                          local_address.transport == Transport::udp
                              ? "each datagram requires a header: in nginx, set proxy_protocol on, "
                                "proxy_requests 1 and proxy_responses 0; or see --proxy-flows"
                              : "enable proxy_protocol (nginx) or send-proxy (HAProxy)");
  return {};
}

void PeerInfo::add_header(HeaderName name, std::string_view value) {
  const auto has_same_name = [&](const auto& existing) { return existing.first == name; };
  if (!value.empty() && std::ranges::none_of(headers, has_same_name))
    headers.emplace_back(name, value);
}

bool PeerInfo::is_allowed(const ListenOptions& options) const {
  if (options.allowed_networks.empty() ||
      is_in_networks(options.allowed_networks, endpoint.address))
    return true;
  log::write_rate_limited("not allowed", "rejected {} on {}: the address is not in --allow{}",
                          endpoint.to_string(), local_address.to_string(),
                          proxy ? "" : "; if it is your proxy, list it in --proxy instead");
  return false;
}

}  // namespace runnel::pp_listen
