#include "common/net/address.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "common/base/text.hpp"

namespace runnel {
namespace {

constexpr std::string_view v4_mapped_prefix{"\0\0\0\0\0\0\0\0\0\0\xFF\xFF", 12};

template <class T>
std::string_view get_object_bytes(const T& object) {
  return {reinterpret_cast<const char*>(&object), sizeof object};
}

}  // namespace

std::optional<Address> Address::parse_address(std::string_view text) {
  std::array<char, INET6_ADDRSTRLEN> c_string{};
  if (text.size() >= c_string.size() || text.find('\0') != std::string_view::npos) {
    return std::nullopt;
  }
  std::ranges::copy(text, c_string.begin());
  if (in_addr v4{}; ::inet_pton(AF_INET, c_string.data(), &v4) == 1) {
    return create_from_bytes(get_object_bytes(v4));
  }
  if (in6_addr v6{}; ::inet_pton(AF_INET6, c_string.data(), &v6) == 1) {
    return create_from_bytes(get_object_bytes(v6));
  }
  return std::nullopt;
}

Address Address::create_from_bytes(std::string_view network_order) {
  Address address;
  std::ranges::copy(v4_mapped_prefix, address.bytes_.begin());
  std::ranges::copy_backward(network_order, address.bytes_.end());
  return address;
}

Address Address::create_from_sockaddr(const sockaddr* address) {
  return create_from_bytes(
      address->sa_family == AF_INET
          ? get_object_bytes(reinterpret_cast<const sockaddr_in*>(address)->sin_addr)
          : get_object_bytes(reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr));
}

bool Address::is_v4() const { return get_bytes().starts_with(v4_mapped_prefix); }

std::string Address::to_string() const {
  if (is_v4()) {  // inet_ntop() would use printf, which costs as much as receiving a datagram
    std::array<char, INET_ADDRSTRLEN> text{};
    char* end = text.data();
    for (const char octet : get_bytes().substr(v4_mapped_prefix.size())) {
      end = std::to_chars(end, end + 3, octet & 0xFF).ptr;
      *end++ = '.';
    }
    return {text.data(), end - 1};
  }
  std::array<char, INET6_ADDRSTRLEN> text{};
  return ::inet_ntop(AF_INET6, bytes_.data(), text.data(), text.size());
}

Address Address::apply_prefix_mask(unsigned prefix_length) const {
  Address result = *this;
  if (prefix_length < bit_count) {
    result.bytes_[prefix_length / 8] =
        static_cast<char>(bytes_[prefix_length / 8] & (0xFF00 >> prefix_length % 8));
    std::fill(result.bytes_.begin() + prefix_length / 8 + 1, result.bytes_.end(), 0);
  }
  return result;
}

socklen_t Address::to_sockaddr(sockaddr_storage& storage) const {
  storage = {.ss_family = static_cast<sa_family_t>(is_v4() ? AF_INET : AF_INET6)};
  if (is_v4()) {
    std::memcpy(&reinterpret_cast<sockaddr_in&>(storage).sin_addr, &bytes_[v4_mapped_prefix.size()],
                4);
    return sizeof(sockaddr_in);
  }
  std::memcpy(&reinterpret_cast<sockaddr_in6&>(storage).sin6_addr, bytes_.data(), bytes_.size());
  return sizeof(sockaddr_in6);
}

std::string Endpoint::to_string() const {
  return address.is_v4() ? fmt::format("{}:{}", address.to_string(), port)
                         : fmt::format("[{}]:{}", address.to_string(), port);
}

std::optional<Network> Network::parse_cidr(std::string_view text) {
  const size_t slash = text.find('/');
  const auto address = Address::parse_address(text.substr(0, slash));
  if (!address) return std::nullopt;
  if (slash == std::string_view::npos) return Network{*address};
  const unsigned family_bit_count =
      text.find(':') == std::string_view::npos ? 32 : Address::bit_count;
  const auto family_prefix_length = parse_integer<unsigned>(text.substr(slash + 1));
  if (!family_prefix_length || *family_prefix_length > family_bit_count) return std::nullopt;
  const unsigned prefix_length = Address::bit_count - family_bit_count + *family_prefix_length;
  return Network{address->apply_prefix_mask(prefix_length), prefix_length};
}

}  // namespace runnel
