#include "tools/pp-listen/transport/inherited_sockets.hpp"

#include <netinet/in.h>

#include <algorithm>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/log/log.hpp"

namespace runnel::pp_listen {
namespace {

constexpr int first_activated_descriptor = 3;  // see sd_listen_fds(3)

// Returns nullopt unless `descriptor` is a UDP socket, or a TCP socket that listens.
std::optional<ListenAddress> read_bound_address(int descriptor) {
  sockaddr_in6 address{};  // its port is where that of sockaddr_in is
  socklen_t address_size = sizeof address;
  const auto read_option = [descriptor](int name) {
    int value = 0;
    socklen_t size = sizeof value;
    return ::getsockopt(descriptor, SOL_SOCKET, name, &value, &size) == 0 ? value : 0;
  };
  const bool is_udp = read_option(SO_TYPE) == SOCK_DGRAM;
  if (::getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &address_size) != 0 ||
      (address.sin6_family != AF_INET && address.sin6_family != AF_INET6) ||
      (!is_udp && read_option(SO_ACCEPTCONN) == 0)) {
    return std::nullopt;
  }
  return ListenAddress{is_udp ? Transport::udp : Transport::tcp,
                       {Address::create_from_sockaddr(reinterpret_cast<sockaddr*>(&address)),
                        ntohs(address.sin6_port)}};
}

}  // namespace

void InheritedSockets::add_activated_sockets() {
  const int count =
      parse_integer<uint16_t>(get_environment_variable("LISTEN_FDS").value_or("")).value_or(0);
  // If the variable has outlived the sockets, these descriptors are this process's own.
  for (int index = 0; index < count; ++index) {
    const int descriptor = first_activated_descriptor + index;
    if (read_bound_address(descriptor)) add_socket({descriptor, "a socket of systemd"}, true);
  }
}

void InheritedSockets::add_socket(File file, bool is_persistent) {
  const std::optional<ListenAddress> address = read_bound_address(file.get_descriptor());
  if (address && std::ranges::count(sockets_, *address, &InheritedSocket::address) == 0)
    sockets_.push_back({std::move(file), *address, is_persistent});
}

InheritedSocket InheritedSockets::take_socket(const ListenAddress& requested) {
  const auto found = std::ranges::find_if(sockets_, [&](const InheritedSocket& socket) {
    return is_same_socket(socket.address, requested);
  });
  if (found == sockets_.end()) return {};
  InheritedSocket socket = std::move(*found);
  sockets_.erase(found);
  return socket;
}

void InheritedSockets::log_unused_sockets() const {
  for (const InheritedSocket& socket : sockets_) {
    log::warning("not reading the socket {} of systemd; give that address to pp-listen",
                 socket.address.to_string());
  }
}

}  // namespace runnel::pp_listen
