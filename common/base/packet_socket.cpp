#include "common/base/packet_socket.hpp"

#include <fcntl.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "common/base/error.hpp"

namespace runnel {
namespace {

File create_packet_socket(std::string_view name, int flags) {
  File socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0), std::string(name));
  if (!socket) throw_system_error("cannot create the socket {}", name);
  return socket;
}

// `socket_call` is bind(2) or connect(2). Returns whether it succeeded.
template <class SocketCall>
bool call_with_name(SocketCall socket_call, const File& socket) {
  sockaddr_un name{.sun_family = AF_UNIX};
  const size_t path_size = socket.get_name().copy(name.sun_path, sizeof name.sun_path);
  name.sun_path[0] = '\0';  // replaces the '@', and selects the abstract namespace
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path_size);
  return socket_call(socket.get_descriptor(), reinterpret_cast<const sockaddr*>(&name), size) == 0;
}

// The ancillary data of a packet that has one descriptor.
struct alignas(cmsghdr) DescriptorMessage : std::array<char, CMSG_SPACE(sizeof(int))> {
  void attach_to_header(msghdr& header) {
    header.msg_control = data();
    header.msg_controllen = CMSG_LEN(sizeof(int));
  }
};

}  // namespace

File PacketSocket::listen_on_name(std::string_view name) {
  File socket = create_packet_socket(name, 0);
  if (call_with_name(::bind, socket) && ::listen(socket.get_descriptor(), SOMAXCONN) == 0)
    return socket;
  if (errno != EADDRINUSE) throw_system_error("cannot listen on the socket {}", name);
  return {};
}

std::optional<PacketSocket> PacketSocket::identify_peer(File socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket.get_descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
    return std::nullopt;
  return PacketSocket(std::move(socket), peer);
}

std::optional<PacketSocket> PacketSocket::connect_to_name(std::string_view name, int socket_flags) {
  File socket = create_packet_socket(name, socket_flags);
  if (!call_with_name(::connect, socket)) return std::nullopt;
  if (socket_flags != 0) ::fcntl(socket.get_descriptor(), F_SETFL, 0);
  return identify_peer(std::move(socket));
}

std::optional<PacketSocket> PacketSocket::accept_connection(const File& listener,
                                                            std::string_view description) {
  const int descriptor = ::accept4(listener.get_descriptor(), nullptr, nullptr, SOCK_CLOEXEC);
  if (descriptor < 0 && errno != EINTR && errno != ECONNABORTED)
    throw_system_error("cannot accept {}", description);
  return identify_peer({descriptor, std::string(description)});
}

void PacketSocket::set_timeout(Duration timeout) const {
  const int64_t millis = std::max<int64_t>(timeout.count(), 1);  // 0 would mean no timeout
  const timeval time{millis / 1000, millis % 1000 * 1000};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    ::setsockopt(get_descriptor(), SOL_SOCKET, option, &time, sizeof time);
}

bool PacketSocket::send_packet(std::string_view packet, int descriptor) const {
  iovec bytes{const_cast<char*>(packet.data()), packet.size()};
  msghdr header{.msg_iov = &bytes, .msg_iovlen = 1};
  DescriptorMessage message{};
  if (descriptor >= 0) message.attach_to_header(header);
  if (cmsghdr* const rights = CMSG_FIRSTHDR(&header)) {
    rights->cmsg_len = header.msg_controllen;
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  }
  while (::sendmsg(get_descriptor(), &header, MSG_NOSIGNAL) < 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

bool PacketSocket::try_send_packet(std::string_view packet) const {
  return ::send(get_descriptor(), packet.data(), packet.size(), MSG_NOSIGNAL | MSG_DONTWAIT) >= 0 ||
         errno != EAGAIN;
}

std::string PacketSocket::receive_packet(size_t max_size, File* file) const {
  Buffer buffer;
  iovec bytes{buffer.reserve_bytes(max_size), max_size};
  msghdr header{.msg_iov = &bytes, .msg_iovlen = 1};
  DescriptorMessage message{};
  if (file != nullptr) message.attach_to_header(header);
  ssize_t size = 0;
  // A peer that closes with packets unread causes one ECONNRESET, before the packets it sent last.
  do {
    size = ::recvmsg(get_descriptor(), &header, MSG_CMSG_CLOEXEC);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  if (size < 0) return {};
  const cmsghdr* const rights = CMSG_FIRSTHDR(&header);
  if (file != nullptr && rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    *file = File(descriptor, "a received descriptor");
  }
  return {static_cast<const char*>(bytes.iov_base), static_cast<size_t>(size)};
}

}  // namespace runnel
