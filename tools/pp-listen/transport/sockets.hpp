// The Asio includes, and the helpers that TCP and UDP sockets share.
#pragma once

#include <netinet/tcp.h>

#include <algorithm>
#include <utility>  // must precede Asio in Boost 1.74

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/steady_timer.hpp>

#include "tools/pp-listen/options.hpp"
#include "tools/pp-listen/transport/inherited_sockets.hpp"

namespace runnel::pp_listen {

namespace asio = boost::asio;
using boost::system::error_code;

template <class Protocol>
Endpoint to_endpoint(const asio::ip::basic_endpoint<Protocol>& endpoint) {
  return {Address::create_from_sockaddr(endpoint.data()), endpoint.port()};
}

// Returns zeros if the kernel does not support TCP_INFO.
inline tcp_info read_tcp_info(int descriptor) {
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size);
  return info;
}

// Opens `socket` and binds it to `requested`, calling `before_bind` and `after_bind` around the
// bind. Returns the bound address, in which port 0 is replaced by the assigned port. An IPv6 socket
// is dual-stack, unless `options.addresses` has an IPv4 address for the same port and protocol.
// An open `inherited_socket` is used instead of a new one, and is bound already.
template <class Socket, class BeforeBind, class AfterBind>
ListenAddress bind_socket(Socket& socket, ListenAddress requested, File inherited_socket,
                          const ListenOptions& options, BeforeBind before_bind,
                          AfterBind after_bind) {
  const auto is_v4_on_same_port = [&](const ListenAddress& other) {
    return other.endpoint.address.is_v4() && other.endpoint.port == requested.endpoint.port &&
           (other.transport == Transport::udp) == (requested.transport == Transport::udp);
  };
  try {
    const typename Socket::endpoint_type endpoint(
        asio::ip::make_address(requested.endpoint.address.to_string()), requested.endpoint.port);
    const bool is_inherited = static_cast<bool>(inherited_socket);
    if (is_inherited) {
      socket.assign(endpoint.protocol(), inherited_socket.release_descriptor());
    } else {
      socket.open(endpoint.protocol());
    }
    if (!is_inherited && !requested.endpoint.address.is_v4()) {
      socket.set_option(
          asio::ip::v6_only(std::ranges::any_of(options.addresses, is_v4_on_same_port)));
    }
    socket.non_blocking(true);
    before_bind();
    if (!is_inherited) socket.bind(endpoint);
    after_bind();
    requested.endpoint.port = socket.local_endpoint().port();
    return requested;
  } catch (const boost::system::system_error& error) {
    const std::string operation = fmt::format("cannot listen on {}", requested.to_string());
    // A previous process may still be exiting, so a restart can succeed.
    if (error.code() == asio::error::address_in_use) {
      throw TemporaryError(
          "{}: {}{}", operation, error.code().message(),
          options.takes_over
              ? "; --take-over needs a running pp-listen of this user with the same address"
              : "");
    }
    throw SystemError(error.code().value(), operation);
  }
}

}  // namespace runnel::pp_listen
