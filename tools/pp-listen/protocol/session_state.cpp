// The state of a Session as bytes, which another process on this machine restores. It is part of
// the takeover protocol, so a change needs a new version of `takeover_request`.
#include <algorithm>
#include <array>

#include "common/control/control_protocol.hpp"
#include "tools/pp-listen/protocol/session.hpp"

namespace runnel::pp_listen {
namespace {

template <class T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;

class StateWriter {
 public:
  void operator()(const auto&... values) { (write_value(values), ...); }
  std::string encode_fields() const { return control::encode_message(fields_); }

 private:
  void write_value(Scalar auto value) {
    fields_.push_back(std::to_string(static_cast<int64_t>(value)));
  }
  void write_value(const std::string& text) { fields_.push_back(text); }
  void write_value(const Address& address) { fields_.emplace_back(address.get_bytes()); }

  control::Message fields_;
};

class StateReader {
 public:
  explicit StateReader(std::string_view state) : fields_(control::decode_message(state)) {}
  void operator()(auto&... values) { (read_value(values), ...); }

 private:
  static void check_field(bool is_valid) {
    if (!is_valid) throw FatalError("its state is malformed");
  }
  std::string take_field() {
    check_field(next_index_ < fields_.size());
    return std::move(fields_[next_index_++]);
  }
  template <Scalar T>
  void read_value(T& value) {
    const auto number = parse_integer<int64_t>(take_field());
    check_field(number.has_value());
    value = static_cast<T>(*number);
  }
  void read_value(std::string& text) { text = take_field(); }
  void read_value(Address& address) {
    const std::string bytes = take_field();
    check_field(bytes.size() == Address::bit_count / 8);
    address = Address::create_from_bytes(bytes);
  }

  control::Message fields_;
  size_t next_index_ = 0;
};

void visit_sender(PeerInfo& sender, auto& visit) {
  bool has_proxy = sender.proxy.has_value();
  Address proxy = sender.proxy.value_or(Address());
  Endpoint& local = sender.local_address.endpoint;
  visit(sender.endpoint.address, sender.endpoint.port, local.address, local.port, has_proxy, proxy,
        sender.error);
  if (has_proxy) sender.proxy = proxy;
  for (const HeaderName name :
       {header::authority, header::unique_id, header::client_cn, header::aws_vpce_id}) {
    const auto entry =
        std::ranges::find(sender.headers, name, [](const auto& pair) { return pair.first; });
    std::string value = entry == sender.headers.end() ? "" : entry->second;
    visit(value);
    sender.add_header(name, value);
  }
}

}  // namespace

void Session::visit_state(auto& visit) {
  visit_sender(sender_, visit);
  framer_.visit_state(visit);
  std::string pending_bytes(pending_.get_view());
  visit(state_, has_received_events_, has_emitted_event_, blank_line_count_, was_evicted_,
        pending_bytes);
  pending_.replace_bytes(pending_bytes);
}

std::string Session::save_state() {
  StateWriter writer;
  visit_state(writer);
  return writer.encode_fields();
}

void Session::abandon_input() {
  pending_.replace_bytes({});
  state_ = State::closed;
}

void Session::restore_state(std::string_view state) {
  StateReader reader(state);
  visit_state(reader);
  // Nothing has been read, so this process's --proxy applies.
  if (state_ == State::proxy_header)
    sender_ = PeerInfo::create_from_socket(sender_.endpoint, sender_.local_address,
                                           context_.builder.get_options());
}

bool Session::is_still_allowed() const {
  const ListenOptions& options = context_.builder.get_options();
  if (!sender_.proxy) return is_allowed();
  const PeerInfo proxy =
      PeerInfo::create_from_socket({*sender_.proxy}, sender_.local_address, options);
  return proxy.proxy && (state_ < State::events || is_allowed());
}

}  // namespace runnel::pp_listen
