// IP addresses and networks. IPv4 is stored as IPv4-mapped IPv6, so 192.0.2.1 and ::ffff:192.0.2.1
// compare equal, and both are formatted as 192.0.2.1.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace runnel {

class Address {
 public:
  static constexpr unsigned bit_count = 128;

  static std::optional<Address> parse_address(std::string_view text);
  // `network_order` has 4 or 16 bytes.
  static Address create_from_bytes(std::string_view network_order);
  // The family of `address` is AF_INET or AF_INET6.
  static Address create_from_sockaddr(const sockaddr* address);

  // Returns the number of bytes of `storage` that are used.
  socklen_t to_sockaddr(sockaddr_storage& storage) const;

  bool is_v4() const;
  std::string to_string() const;
  std::string_view get_bytes() const { return {bytes_.data(), bytes_.size()}; }

  // Returns the first `prefix_length` of the 128 bits, followed by zeros.
  Address apply_prefix_mask(unsigned prefix_length) const;

  bool operator==(const Address&) const = default;

 private:
  std::array<char, bit_count / 8> bytes_{};
};

struct Endpoint {
  Address address;
  uint16_t port = 0;

  std::string to_string() const;  // 192.0.2.1:514 or [2001:db8::1]:514
  bool operator==(const Endpoint&) const = default;
};

struct Network {
  Address base;
  unsigned prefix_length = Address::bit_count;  // out of 128 bits, also for IPv4

  // Parses "10.0.0.0/8", "2001:db8::/32" or a single address. Host bits are ignored.
  static std::optional<Network> parse_cidr(std::string_view text);

  // ::/0 contains every IPv6 address and no IPv4 address.
  bool contains_address(const Address& address) const {
    return address.is_v4() == base.is_v4() && address.apply_prefix_mask(prefix_length) == base;
  }
};

}  // namespace runnel
