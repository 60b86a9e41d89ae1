#include "common/net/resolver.hpp"

#include <netdb.h>

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/unique_handle.hpp"

namespace runnel {

ResolvedHost resolve_host(const std::string& host) {
  const addrinfo hints{.ai_flags = AI_CANONNAME, .ai_socktype = SOCK_STREAM};
  addrinfo* first_entry = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), nullptr, &hints, &first_entry); error != 0) {
    throw FatalError("cannot resolve host '{}': {}", host, ::gai_strerror(error));
  }
  const UniqueHandle<addrinfo, ::freeaddrinfo> entry_list(first_entry);
  ResolvedHost resolved{entry_list->ai_canonname};
  for (const addrinfo* entry = entry_list.get(); entry != nullptr; entry = entry->ai_next) {
    const Address address = Address::create_from_sockaddr(entry->ai_addr);
    auto& addresses = resolved.addresses;
    addresses.insert(
        address.is_v4() ? std::ranges::find_if_not(addresses, &Address::is_v4) : addresses.end(),
        address);
  }
  return resolved;
}

std::string find_verified_host_name(const Address& address) {
  sockaddr_storage socket_address{};
  const socklen_t size = address.to_sockaddr(socket_address);
  std::array<char, NI_MAXHOST> name{};
  if (::getnameinfo(reinterpret_cast<const sockaddr*>(&socket_address), size, name.data(),
                    name.size(), nullptr, 0, NI_NAMEREQD) != 0) {
    return "";
  }
  try {
    return std::ranges::count(resolve_host(name.data()).addresses, address) > 0 ? name.data() : "";
  } catch (const FatalError&) {
    return "";
  }
}

}  // namespace runnel
