// A RecordBuilder that appends a text form of each record to `output`, for unit tests and fuzzers.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "common/log/log.hpp"
#include "tools/pp-listen/protocol/record_builder.hpp"

namespace runnel::pp_listen {

// Returns the network in `text`, or an empty list if it has none.
inline std::vector<Network> parse_networks(std::string_view text) {
  const auto network = Network::parse_cidr(text);
  return network ? std::vector{*network} : std::vector<Network>();
}

class RecordBuilderFixture {
 public:
  explicit RecordBuilderFixture(ListenOptions listen_options) : options(std::move(listen_options)) {
    log::set_tool_name("t");
    log::set_level(log::Level::error);
  }

  static Endpoint get_peer_endpoint() {
    return {Address::parse_address("10.0.0.1").value_or(Address()), 999};
  }
  PeerInfo make_sender() const {
    return PeerInfo::create_from_socket(get_peer_endpoint(), {Transport::tcp, {{}, 514}}, options);
  }

  ListenOptions options;
  RecordBuilder builder{options, [this](const Record& record) { append_record(record); }};
  bool includes_sender = true;
  std::string output;  // "SENDER header=value body (error); " for each record

 private:
  void append_record(const Record& record) {
    if (includes_sender) {
      output += fmt::format("{}:{} ", record.find_header(header::remote_address).value_or(""),
                            record.find_header(header::remote_port).value_or(""));
    }
    for (const std::string_view name :
         {header::authority, header::unique_id, header::client_cn, header::aws_vpce_id}) {
      if (const auto value = record.find_header(name))
        output += fmt::format("{}={} ", name, *value);
    }
    output += record.get_body();
    output += record.is_marked() ? fmt::format(" ({}); ", record.get_error()) : "; ";
  }
};

}  // namespace runnel::pp_listen
