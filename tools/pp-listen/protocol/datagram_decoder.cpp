#include "tools/pp-listen/protocol/datagram_decoder.hpp"

#include "common/net/framer.hpp"
#include "common/net/syslog_priority.hpp"

namespace runnel::pp_listen {
namespace {

constexpr size_t max_flows_per_generation = 32'768;
constexpr auto generation_duration = std::chrono::minutes(10);  // nginx's idle timeout for a flow

}  // namespace

bool DatagramDecoder::decode_datagram(const Endpoint& peer, std::string_view bytes) {
  if (bytes.empty()) return true;
  const ListenOptions& options = builder_.get_options();
  PeerInfo sender = PeerInfo::create_from_socket(peer, local_address_, options);
  const ProxyHeader header = parse_proxy_header(bytes);
  const bool has_header = header.status == ProxyHeader::Status::complete;
  const bool uses_flow_table = options.tracks_flows && sender.proxy;
  std::string_view untrusted_header;
  if (has_header || !uses_flow_table || !restore_flow(peer, sender))
    untrusted_header = sender.apply_proxy_header(header, bytes);
  if (has_header && uses_flow_table) store_flow(peer, sender);
  if (!untrusted_header.empty() && !sender.proxy) sender.error = unlisted_proxy_mark;

  if (bytes.empty() && untrusted_header.empty()) return true;
  if (!sender.is_allowed(options)) return false;
  select_sender(std::move(sender));
  bytes.empty()
      ? builder_.emit_invalid_input(untrusted_header, current_sender_->get_untrusted_header_mark())
      : emit_events(bytes);
  return true;
}

// Consecutive datagrams from one sender reuse its serialized headers.
void DatagramDecoder::select_sender(PeerInfo&& sender) {
  if (current_sender_ == sender) return;
  const bool is_first = !current_sender_;
  const PeerInfo& current = current_sender_.emplace(std::move(sender));
  is_first ? builder_.begin_read(current) : builder_.switch_sender(current);
}

void DatagramDecoder::emit_events(std::string_view bytes) {
  const ListenOptions& options = builder_.get_options();
  if (options.framing != Framing::automatic || starts_with_octet_count(bytes)) {
    Framer framer(options.framing, options.max_line);
    while (const auto event = framer.read_next_event(bytes, true))
      builder_.emit_event(*event, framer.get_error());
    return;
  }
  // A trailing NUL is a terminator only after syslog, which is text. Other payloads may be binary.
  if (bytes.ends_with('\0') && starts_with_priority(bytes)) bytes.remove_suffix(1);
  bytes = strip_line_ending(bytes);
  const bool is_too_long = bytes.size() > options.max_line;
  while (!bytes.empty()) builder_.emit_event({take_fragment(bytes, options.max_line), is_too_long});
}

bool DatagramDecoder::restore_flow(const Endpoint& peer, PeerInfo& sender) {
  const std::string key = peer.to_string();
  for (const StringMap<PeerInfo>* flows : {&current_flows_, &previous_flows_}) {
    if (const auto found = flows->find(key); found != flows->end()) {
      sender = found->second;
      if (flows == &previous_flows_) store_flow(peer, sender);
      return true;
    }
  }
  return false;
}

void DatagramDecoder::store_flow(const Endpoint& peer, const PeerInfo& sender) {
  if (const auto now = Clock::now();
      now >= generation_end_ || current_flows_.size() >= max_flows_per_generation) {
    previous_flows_ = std::exchange(current_flows_, {});
    generation_end_ = now + generation_duration;
  }
  current_flows_.insert_or_assign(peer.to_string(), sender);
}

}  // namespace runnel::pp_listen
