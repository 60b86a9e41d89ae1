// Converts datagrams to records, without any socket I/O.
//
// A datagram is one event, including its inner line endings, unless --framing is set or it starts
// with an octet count. A peer listed in --proxy starts each datagram with a PROXY header. Applying
// a flow's first header to its later datagrams is opt-in (--proxy-flows), because a sender could
// then forge a header in one of those.
#pragma once

#include <optional>
#include <string_view>

#include "common/base/text.hpp"
#include "tools/pp-listen/protocol/record_builder.hpp"

namespace runnel::pp_listen {

class DatagramDecoder {
 public:
  DatagramDecoder(RecordBuilder& builder, const ListenAddress& local_address)
      : builder_(builder), local_address_(local_address) {}

  // Call before each batch. The datagrams of a batch share one arrival time, and nothing else may
  // use the RecordBuilder until the last of them is decoded.
  void begin_batch() { current_sender_.reset(); }
  // Returns false if --allow rejects the sender.
  bool decode_datagram(const Endpoint& peer, std::string_view bytes);

 private:
  bool restore_flow(const Endpoint& peer, PeerInfo& sender);
  void store_flow(const Endpoint& peer, const PeerInfo& sender);
  void select_sender(PeerInfo&& sender);
  void emit_events(std::string_view bytes);

  RecordBuilder& builder_;
  ListenAddress local_address_;
  // The sender of the previous datagram of this batch. `builder_` has serialized its headers.
  std::optional<PeerInfo> current_sender_;
  // Senders by the proxy's address and port. A flow is evicted after two generations without a
  // datagram.
  StringMap<PeerInfo> current_flows_;
  StringMap<PeerInfo> previous_flows_;
  Clock::time_point generation_end_;
};

}  // namespace runnel::pp_listen
