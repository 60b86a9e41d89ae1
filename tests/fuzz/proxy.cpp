#include "tests/fuzz/fuzzer.hpp"
#include "tests/support/record_builder_fixture.hpp"
#include "tools/pp-listen/protocol/datagram_decoder.hpp"
#include "tools/pp-listen/protocol/session.hpp"

void runnel::test::test_input(std::string_view input) {
  using namespace pp_listen;
  using Status = ProxyHeader::Status;
  const size_t split_index = take_choice(input, 256);
  const ProxyHeader full_header = parse_proxy_header(input);
  const ProxyHeader prefix_header = parse_proxy_header(input.substr(0, split_index));
  require_invariant(full_header.size <= input.size() &&
                        (full_header.size > 0 || full_header.status != Status::complete),
                    "a complete header has a size");
  require_invariant(
      prefix_header.status == Status::incomplete ||
          (prefix_header.status == full_header.status && prefix_header.size == full_header.size &&
           prefix_header.source == full_header.source),
      "a final result does not change with more input");

  for (const bool is_listed : {false, true}) {
    RecordBuilderFixture fixture(
        {.proxies = parse_networks(is_listed ? "10.0.0.1" : ""), .tracks_flows = true});
    RecordBuilder builder(fixture.options, [&](const Record& record) {
      const Endpoint sender = (is_listed ? full_header.source : std::nullopt)
                                  .value_or(RecordBuilderFixture::get_peer_endpoint());
      require_invariant(
          record.find_header(pp_listen::header::remote_address) == sender.address.to_string(),
          "only a listed proxy sets remote_address");
      require_invariant(is_listed || !record.find_header(pp_listen::header::client_cn),
                        "only a listed proxy sets client_cn");
    });
    SessionContext context{builder};
    Session session(context, fixture.make_sender());
    session.receive_bytes(input.substr(0, split_index));
    session.receive_bytes(input.substr(std::min(split_index, input.size())));
    session.finish_input();
    DatagramDecoder(builder, {Transport::udp})
        .decode_datagram(RecordBuilderFixture::get_peer_endpoint(), input);
  }
}
