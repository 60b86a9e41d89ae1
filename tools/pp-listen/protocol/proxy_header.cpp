#include "tools/pp-listen/protocol/proxy_header.hpp"

#include <array>
#include <utility>

#include <boost/crc.hpp>

#include "common/base/text.hpp"

namespace runnel::pp_listen {
namespace {

using Status = ProxyHeader::Status;

constexpr std::string_view v1_signature = "PROXY ";
constexpr std::string_view v2_signature{"\r\n\r\n\0\r\nQUIT\n", 12};

ProxyHeader make_malformed_header(std::string_view error, size_t size = 0) {
  return {.status = Status::malformed, .size = size, .error = error};
}

std::optional<Endpoint> parse_v1_endpoint(std::string_view host, std::string_view port) {
  const auto address = Address::parse_address(host);
  const auto port_number = parse_integer<uint16_t>(port);
  const bool has_leading_zero = port.size() > 1 && port.starts_with('0');
  if (!address || !port_number || has_leading_zero) return std::nullopt;
  return Endpoint{*address, *port_number};
}

ProxyHeader parse_v1_header(std::string_view bytes) {
  constexpr size_t max_header_size = 107;
  const size_t end = bytes.substr(0, max_header_size).find('\n');
  if (end == std::string_view::npos) {
    return bytes.size() < max_header_size ? ProxyHeader{Status::incomplete}
                                          : make_malformed_header("it is too long");
  }
  if (bytes[end - 1] != '\r') return make_malformed_header("it does not end in CRLF");

  const auto fields = split_text(bytes.substr(0, end - 1), ' ');
  if (fields[1] == "UNKNOWN") return {Status::complete, end + 1};
  const bool is_v6 = fields[1] == "TCP6";
  if (fields.size() != 6 || (!is_v6 && fields[1] != "TCP4")) {
    return make_malformed_header("it is not TCP4 or TCP6 with two addresses and two ports");
  }
  // The family applies to the source only: nginx's realip module replaces that address alone.
  const auto source = parse_v1_endpoint(fields[2], fields[4]);
  const bool is_source_v6 = fields[2].find(':') != std::string_view::npos;
  if (!source || is_source_v6 != is_v6 || !parse_v1_endpoint(fields[3], fields[5]))
    return make_malformed_header("a bad address or port");
  return {Status::complete, end + 1, source};
}

uint32_t decode_big_endian(std::string_view bytes) {
  uint32_t value = 0;
  for (const char byte : bytes) value = value << 8 | (byte & 0xFF);
  return value;
}

struct Tlv {
  enum Type {
    authority = 0x02,
    crc32c = 0x03,
    unique_id = 0x05,
    ssl = 0x20,
    ssl_cn = 0x22,
    aws = 0xEA
  };

  int type;
  std::string_view value;
};

// Removes the next TLV from `bytes`. Returns nothing if `bytes` does not start with a complete TLV.
std::optional<Tlv> take_tlv(std::string_view& bytes) {
  if (bytes.size() < 3) return std::nullopt;
  const size_t size = decode_big_endian(bytes.substr(1, 2));
  if (bytes.size() < 3 + size) return std::nullopt;
  const Tlv tlv{bytes[0] & 0xFF, bytes.substr(3, size)};
  bytes.remove_prefix(3 + size);
  return tlv;
}

// `checksum` is a view into `header`. The CRC covers the whole header, with those bytes set to
// zero.
bool matches_checksum(std::string_view header, std::string_view checksum) {
  if (checksum.size() != 4) return false;
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc32c;
  crc32c.process_block(header.begin(), checksum.begin());
  crc32c.process_bytes("\0\0\0", 4);
  crc32c.process_block(checksum.end(), header.end());
  return crc32c.checksum() == decode_big_endian(checksum);
}

std::string_view parse_verified_cn(std::string_view ssl) {
  constexpr int has_certificate = 0x02 | 0x04;  // on this connection or its resumed session
  if (ssl.size() < 5 || (ssl[0] & has_certificate) == 0 || decode_big_endian(ssl.substr(1, 4)) != 0)
    return {};
  ssl.remove_prefix(5);
  while (const auto tlv = take_tlv(ssl)) {
    if (tlv->type == Tlv::ssl_cn) return tlv->value;
  }
  return {};
}

// Returns `header` with the values of `tlvs`, which is a suffix of `header_bytes`.
ProxyHeader apply_tlvs(ProxyHeader header, std::string_view header_bytes, std::string_view tlvs) {
  constexpr size_t max_value_size = 1024;  // every record of the connection repeats the value
  bool has_checksum = false;
  while (auto tlv = take_tlv(tlvs)) {
    if (tlv->type == Tlv::authority) header.authority = tlv->value;
    if (tlv->type == Tlv::unique_id) header.unique_id = tlv->value;
    if (tlv->type == Tlv::ssl) header.client_cn = parse_verified_cn(tlv->value);
    if (tlv->type == Tlv::aws && consume_prefix(tlv->value, "\x01"))
      header.aws_vpce_id = tlv->value;
    if (tlv->type == Tlv::crc32c &&
        (std::exchange(has_checksum, true) || !matches_checksum(header_bytes, tlv->value))) {
      return make_malformed_header("its CRC32c does not match", header_bytes.size());
    }
  }
  const bool is_padding = tlvs.find_first_not_of('\0') == std::string_view::npos;
  if (!is_padding) return make_malformed_header("a TLV runs past its end", header_bytes.size());
  for (std::string_view* value :
       {&header.authority, &header.unique_id, &header.client_cn, &header.aws_vpce_id}) {
    if (value->size() > max_value_size)
      return make_malformed_header("a TLV's name or id is longer than 1K", header_bytes.size());
  }
  return header;
}

ProxyHeader parse_v2_header(std::string_view bytes) {
  constexpr size_t fixed_size = 16;
  constexpr int local_command = 0x20;
  constexpr int proxy_command = 0x21;
  // By address family: unspecified, IPv4, IPv6 and Unix.
  constexpr std::array<size_t, 4> address_block_sizes{0, 12, 36, 216};
  constexpr size_t unix_family = 3;

  if (bytes.size() < fixed_size) return {Status::incomplete};
  const int command = bytes[12] & 0xFF;
  const size_t family = (bytes[13] & 0xF0) >> 4;
  const int transport = bytes[13] & 0x0F;
  if (command != local_command && command != proxy_command) {
    return make_malformed_header("an unknown version or command");
  }
  if (family >= address_block_sizes.size() || transport > 2) {
    return make_malformed_header("an unknown address family or transport");
  }
  ProxyHeader header{Status::complete, fixed_size + decode_big_endian(bytes.substr(14, 2))};
  if (bytes.size() < header.size) return {Status::incomplete};
  if (command == local_command || (family == 0 && transport == 0)) return header;
  if (family == 0 || transport == 0)
    return make_malformed_header("an unknown address family or transport", header.size);

  const std::string_view header_bytes = bytes.substr(0, header.size);
  const std::string_view address_block =
      header_bytes.substr(fixed_size, address_block_sizes[family]);
  if (address_block.size() < address_block_sizes[family])
    return make_malformed_header("it is too short for its addresses", header.size);
  if (family != unix_family) {
    const size_t ports_offset = address_block.size() - 4;
    header.source = {
        Address::create_from_bytes(address_block.substr(0, ports_offset / 2)),
        static_cast<uint16_t>(decode_big_endian(address_block.substr(ports_offset, 2)))};
  }
  return apply_tlvs(header, header_bytes, header_bytes.substr(fixed_size + address_block.size()));
}

}  // namespace

ProxyHeader parse_proxy_header(std::string_view bytes) {
  if (bytes.starts_with(v1_signature)) return parse_v1_header(bytes);
  if (bytes.starts_with(v2_signature)) return parse_v2_header(bytes);
  const bool is_signature_prefix =
      v1_signature.starts_with(bytes) || v2_signature.starts_with(bytes);
  return {is_signature_prefix ? Status::incomplete : Status::absent};
}

}  // namespace runnel::pp_listen
