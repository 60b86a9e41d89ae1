#include "tools/pp-listen/options.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/stream/charset_converter.hpp"

namespace runnel::pp_listen {
namespace {

Command::Setter make_network_list_setter(std::vector<Network>& networks) {
  return [&networks](const std::string& list) {
    for (const std::string_view text : split_text(list, ',')) {
      const auto network = Network::parse_cidr(trim_whitespace(text));
      if (!network)
        throw UsageError("'{}' is not an IP address or a CIDR network like 10.0.0.0/24", text);
      networks.push_back(*network);
    }
  };
}

size_t parse_max_line(std::string_view text) {
  const uint64_t size = parse_size(text);
  if (size >= 1 && size <= max_body_size) return size;
  throw UsageError("'{}' is out of range; the size must be from 1 byte to {}", text,
                   format_size(max_body_size));
}

}  // namespace

void ListenOptions::add_flags(Command& command) {
  command.add_list_option({"ports", "[udp:|tls:][HOST:]PORT",
                           "Addresses to listen on; HOST defaults to 127.0.0.1", true},
                          addresses, ListenAddress::parse_address);
  command.add_repeated_flag(
      {"--proxy", "CIDR,...", "Peers whose PROXY header is required and trusted"},
      make_network_list_setter(proxies));
  command.add_switch("--proxy-flows",
                     "Apply a UDP flow's first PROXY header to its later datagrams", tracks_flows);
  command.add_repeated_flag({"--allow", "CIDR,...", "Reject senders outside these networks"},
                            make_network_list_setter(allowed_networks));
  command.add_option({"--cert", "FILE", "The certificate chain of tls: ports, in PEM"},
                     tls.certificate);
  command.add_option({"--key", "FILE", "The private key of --cert, in PEM"}, tls.key);
  command.add_option(
      {"--client-ca", "FILE", "Require a client certificate issued by one of these CAs"},
      tls.client_ca);
  command.add_choice_option("--framing", "How events are separated (default auto)", framing,
                            {{"auto", Framing::automatic},
                             {"lf", Framing::lf},
                             {"nul", Framing::nul},
                             {"octet", Framing::octet}});
  command.add_option(CharsetConverter::get_flag(), charset);
  command.add_switch("--syslog", "Parse each syslog header into record headers", parses_syslog);
  command.add_switch("--keep-raw", "With --syslog: keep the whole line as the body", keeps_raw);
  command.add_choice_option("--as-flume",
                            "With --syslog: produce the headers and body of this Flume source",
                            flume_source,
                            {{"multiport", FlumeSource::multiport},
                             {"tcp", FlumeSource::tcp_or_udp},
                             {"udp", FlumeSource::tcp_or_udp}});
  command.add_option({"--keep-fields", "A,B", "With --as-flume: keep these fields in the body"},
                     keep_fields, KeepFields::parse_field_list);
  command.add_option(
      {"--tz", "ZONE", "With --syslog: the zone of timestamps without one (default: local)"}, zone);
  command.add_option(
      {"--max-line", "SIZE", "Split longer events into marked fragments (default 1M)"}, max_line,
      parse_max_line);
  command.add_option(
      {"--max-buffered", "SIZE", "Memory limit for incomplete events and handshakes (default 64M)"},
      max_buffered, parse_size);
  command.add_option(
      {"--max-connections", "N", "Limit on open connections; further clients wait (default 50000)"},
      max_connections, parse_count);
  command.add_option(
      {"--handshake-timeout", "D", "Timeout for a PROXY header and TLS handshake (default 10s)"},
      handshake_timeout, parse_duration);
  command.add_option(
      {"--idle-timeout", "D", "Timeout for dead peers, and idle ones at the limit (default 3m)"},
      idle_timeout, parse_duration);
  command.add_option({"--port-file", "FILE", "Write the port numbers to FILE once listening"},
                     port_file);
  command.add_switch("--take-over", "Take the ports and connections of a running pp-listen",
                     takes_over);
  command.add_option({"--count", "N", "Stop after N events"}, limits.count, parse_count);
  limits.add_timeout_flag(command);
  Linger::add_flag(command, linger);
  output.add_flags(command);
}

bool ListenOptions::has_transport(Transport transport) const {
  return std::ranges::count(addresses, transport, &ListenAddress::transport) > 0;
}

void ListenOptions::validate_flags() const {
  const auto reject_flags_if = [](bool is_invalid, std::string_view reason) {
    if (is_invalid) throw UsageError("{}", reason);
  };
  const bool has_tls = has_transport(Transport::tls);
  reject_flags_if(limits.count == 0, "--count must be at least 1");
  for (const ListenAddress& address : addresses) {
    reject_flags_if(address.endpoint.port != 0 && std::ranges::count(addresses, address) > 1,
                    fmt::format("the address {} is given twice", address.to_string()));
  }
  reject_flags_if(max_connections == 0, "--max-connections must be at least 1");
  reject_flags_if(handshake_timeout < Duration(10),
                  fmt::format("--handshake-timeout={} must be at least 10ms",
                              format_duration(handshake_timeout)));
  reject_flags_if(
      idle_timeout < std::chrono::seconds(1),
      fmt::format("--idle-timeout={} must be at least 1s", format_duration(idle_timeout)));
  reject_flags_if(max_buffered < max_line,
                  fmt::format("--max-buffered ({}) must be at least --max-line ({})",
                              format_size(max_buffered), format_size(max_line)));
  reject_flags_if(!parses_syslog && (keeps_raw || !zone.empty()),
                  "--keep-raw and --tz require --syslog");
  reject_flags_if(!parses_syslog && flume_source, "--as-flume requires --syslog");
  reject_flags_if(keep_fields && (!flume_source || keeps_raw),
                  "--keep-fields requires --as-flume, and cannot be used with --keep-raw");
  reject_flags_if(tracks_flows && (proxies.empty() || !has_transport(Transport::udp)),
                  "--proxy-flows requires --proxy and a udp: port");
  reject_flags_if(has_tls && (tls.certificate.empty() || tls.key.empty()),
                  "a tls: port requires --cert and --key");
  reject_flags_if(!has_tls && !(tls.certificate + tls.key + tls.client_ca).empty(),
                  "--cert, --key and --client-ca require a tls: port, such as tls:6514");
}

}  // namespace runnel::pp_listen
