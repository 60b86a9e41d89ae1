#include "common/delivery/ack_protocol.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>
#include <utility>

namespace runnel::ack_protocol {
namespace {

constexpr std::string_view hello_magic = "runnelak";

// A message of Runnel 0.2.0 is five 64-bit integers, of which the first is its type.
constexpr size_t legacy_message_size = 40;
constexpr uint64_t legacy_attach_type = 1;
constexpr uint64_t legacy_rejection_type = 6;
constexpr uint64_t max_legacy_type = 10;

// Each overload returns references to the fields of `message`, in wire order.
auto get_fields(AttachRequest& message) { return std::tie(message.backlog_group_id); }
auto get_fields(AttachResponse& message) { return std::tie(message.is_accepted); }
auto get_fields(Ack& message) { return std::tie(message.stream, message.position); }
auto get_fields(FilterOnPath& message) { return std::tie(message.filter_id); }
auto get_fields(DropReport& message) {
  return std::tie(message.stream, message.after_position, message.last_position, message.filter_id);
}
auto get_fields(CommitRequest& /*message*/) { return std::tie(); }
auto get_fields(BacklogRequest& /*message*/) { return std::tie(); }
auto get_fields(BacklogEntry& message) {
  return std::tie(message.stream, message.acked_position, message.end_position,
                  message.description);
}
auto get_fields(BacklogReportEnd& message) {
  return std::tie(message.source_id, message.is_final, message.description);
}
auto get_fields(NothingToCommit& /*message*/) { return std::tie(); }
auto get_fields(RetiredStream& message) { return std::tie(message.stream); }
auto get_fields(SourceIdentity& message) { return std::tie(message.source_id); }
auto get_fields(KnownSource& message) { return std::tie(message.source_id); }
auto get_fields(PathProbe& message) { return std::tie(message.source_address, message.filter_id); }
auto get_fields(FormerSourceId& message) { return std::tie(message.source_id); }
auto get_fields(WriteOrder& message) {
  return std::tie(message.stream, message.last_position, message.later_stream,
                  message.later_position);
}

template <size_t... Indexes>
auto make_default_messages(std::index_sequence<Indexes...> /*indexes*/) {
  return std::array{Message(std::in_place_index<Indexes>)...};
}

template <class Integer>
void append_integer(std::string& packet, Integer value) {
  packet.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Removes an integer from the front of `remaining`. Returns nullopt if `remaining` is too short.
template <class Integer>
std::optional<Integer> take_integer(std::string_view& remaining) {
  Integer value = 0;
  if (remaining.size() < sizeof value) return std::nullopt;
  std::memcpy(&value, remaining.data(), sizeof value);
  remaining.remove_prefix(sizeof value);
  return value;
}

// Returns false if the field is truncated, or its value is out of range for `Field`.
template <class Field>
bool decode_field(std::string_view& remaining, Field& field) {
  const auto value = take_integer<uint64_t>(remaining);
  field = static_cast<Field>(value.value_or(0));
  return value == static_cast<uint64_t>(field);
}

bool decode_field(std::string_view& remaining, std::string& text) {
  const auto size = take_integer<uint64_t>(remaining);
  if (!size || *size > std::min(remaining.size(), max_text_size)) return false;
  text = remaining.substr(0, *size);
  remaining.remove_prefix(*size);
  return true;
}

void encode_field(std::string& bytes, uint64_t value) { append_integer(bytes, value); }

void encode_field(std::string& bytes, std::string_view text) {
  text = text.substr(0, max_text_size);
  append_integer<uint64_t>(bytes, text.size());
  bytes += text;
}

std::string encode_message(const Message& message) {
  std::string bytes(1, static_cast<char>(message.index()));
  const auto append_fields = [&](const auto&... fields) { (encode_field(bytes, fields), ...); };
  std::visit([&](auto typed_message) { std::apply(append_fields, get_fields(typed_message)); },
             message);
  return bytes;
}

// Returns 0 unless `packet` begins with a message of Runnel 0.2.0.
uint64_t get_legacy_type(std::string_view packet) {
  if (packet.size() < legacy_message_size) return 0;
  const uint64_t type = take_integer<uint64_t>(packet).value_or(0);
  return type <= max_legacy_type ? type : 0;
}

}  // namespace

std::string encode_hello(uint32_t version) {
  std::string packet(hello_magic);
  append_integer(packet, version);
  return packet;
}

std::optional<uint32_t> detect_version(std::string_view first_packet) {
  if (get_legacy_type(first_packet) != 0) return legacy_version;
  if (!first_packet.starts_with(hello_magic)) return std::nullopt;
  first_packet.remove_prefix(hello_magic.size());
  const auto version = take_integer<uint32_t>(first_packet);
  return first_packet.empty() ? version : std::nullopt;
}

std::string encode_rejection(std::string_view first_packet) {
  if (get_legacy_type(first_packet) != legacy_attach_type) return encode_hello();
  // A sink of Runnel 0.2.0 treats a hello as a disconnection and exits 75, so its supervisor would
  // restart it forever. A rejection in its own format makes it exit 1.
  std::string packet;
  append_integer(packet, legacy_rejection_type);
  packet.resize(legacy_message_size);
  return packet;
}

std::string describe_version_mismatch(uint32_t peer_version) {
  return fmt::format(
      "it uses ack protocol version {}{}, but this tool uses version {}; install the same Runnel "
      "release for every stage, and restart the whole pipeline",
      peer_version, peer_version == legacy_version ? " (an older build, with no version)" : "",
      current_version);
}

std::vector<std::string> encode_packets(std::span<const Message> messages) {
  std::vector<std::string> packets;
  for (const Message& message : messages) {
    const std::string bytes = encode_message(message);
    if (packets.empty() || packets.back().size() + bytes.size() > max_packet_size)
      packets.emplace_back();
    packets.back() += bytes;
  }
  return packets;
}

std::optional<std::vector<Message>> decode_packet(std::string_view packet) {
  if (packet.empty() || packet.size() > max_packet_size) return std::nullopt;
  const auto decode_fields = [&](auto&... fields) { return (decode_field(packet, fields) && ...); };
  const auto decode_message = [&](auto& message) {
    return std::apply(decode_fields, get_fields(message));
  };
  // One message of each type, indexed by its type byte.
  static const auto default_messages =
      make_default_messages(std::make_index_sequence<std::variant_size_v<Message>>());
  std::vector<Message> messages;
  while (const auto type = take_integer<uint8_t>(packet)) {
    if (*type >= default_messages.size() ||
        !std::visit(decode_message, messages.emplace_back(default_messages[*type]))) {
      return std::nullopt;
    }
  }
  return messages;
}

}  // namespace runnel::ack_protocol
