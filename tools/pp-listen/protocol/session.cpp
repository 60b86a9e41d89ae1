#include "tools/pp-listen/protocol/session.hpp"

#include <utility>

#include "common/log/log.hpp"
#include "common/net/syslog_priority.hpp"

namespace runnel::pp_listen {
namespace {

constexpr std::string_view eviction_mark =
    "a piece of a line; too many unfinished lines were being held; see --max-buffered";
// The content type of a handshake record and the major version. The minor version follows.
constexpr std::string_view tls_record_prefix = "\x16\x03";
constexpr int max_tls_minor_version = 4;

}  // namespace

Session::Session(SessionContext& context, PeerInfo sender)
    : context_(context),
      sender_(std::move(sender)),
      framer_(context.builder.get_options().framing, context.builder.get_options().max_line),
      pending_(context.pending_size) {}

void Session::receive_bytes(std::string_view bytes) {
  if (bytes.empty() || state_ == State::closed) return;
  if (state_ < State::tls_handshake)
    return read_preamble(pending_.empty() ? bytes : pending_.append_bytes(bytes), false);
  tls_ ? receive_ciphertext(bytes) : receive_plaintext(bytes);
}

// Handles the bytes before the first event or TLS handshake. `bytes` includes those in `pending_`.
void Session::read_preamble(std::string_view bytes, bool at_end) {
  if (state_ == State::proxy_header) read_proxy_header(bytes, at_end);
  if (state_ == State::tls_detection && !bytes.empty()) detect_tls(bytes, at_end);
  if (state_ < State::tls_handshake) return pending_.replace_bytes(bytes);
  // `pending_` is reused for events, so the bytes after the preamble are first copied out of it.
  const std::string copy(pending_.empty() ? "" : bytes);
  if (!pending_.empty()) bytes = copy;
  pending_.replace_bytes({});
  receive_bytes(bytes);
}

void Session::read_proxy_header(std::string_view& unread, bool at_end) {
  const ProxyHeader header = parse_proxy_header(unread);
  if (header.status == ProxyHeader::Status::incomplete && !at_end) return;
  state_ = State::tls_detection;
  const std::string_view untrusted_header = sender_.apply_proxy_header(header, unread);
  if (untrusted_header.empty()) return;
  if (is_tls_port()) {
    if (!sender_.proxy) sender_.error = unlisted_proxy_mark;
  } else if (is_allowed()) {
    context_.builder.begin_read(sender_);
    context_.builder.emit_invalid_input(untrusted_header, sender_.get_untrusted_header_mark());
  }
}

// Inspects the first bytes after the PROXY header, and applies --allow. A proxy's health check
// sends no such bytes, or only a handshake, so for that case --allow is deferred until plaintext
// arrives.
void Session::detect_tls(std::string_view& unread, bool at_end) {
  if (tls_record_prefix.starts_with(unread) && !at_end) return;
  const bool is_tls = unread.size() > tls_record_prefix.size() &&
                      unread.starts_with(tls_record_prefix) &&
                      (unread[tls_record_prefix.size()] & 0xFF) <= max_tls_minor_version;
  state_ = State::closed;
  was_rejected_ = true;
  const bool may_be_health_check =
      is_tls && is_tls_port() && sender_.proxy == sender_.endpoint.address;
  if (!may_be_health_check && !is_allowed()) return;
  if (is_tls == is_tls_port()) {
    state_ = is_tls ? State::tls_handshake : State::events;
    was_rejected_ = false;
    if (is_tls) tls_ = std::make_unique<TlsStream>(*context_.tls);
  } else if (is_tls) {
    log::write_rate_limited("tls on plain",
                            "closed {}: it started a TLS handshake on the plain port {}; listen on "
                            "tls:{} with --cert and --key, or disable TLS at the sender",
                            sender_.endpoint.to_string(), sender_.local_address.to_string(),
                            sender_.local_address.to_string());
    context_.builder.begin_read(sender_);
    context_.builder.emit_invalid_input(unread.substr(0, tls_record_prefix.size() + 1),
                                        "TLS was spoken to a plain port");
  } else {
    log::write_rate_limited("plain on tls",
                            "rejected {}: it sent plaintext to the TLS port {}; enable TLS at the "
                            "sender, or send to a plain port",
                            sender_.endpoint.to_string(), sender_.local_address.to_string());
  }
}

void Session::receive_ciphertext(std::string_view bytes) {
  const std::string_view plaintext = tls_->decrypt_bytes(bytes, context_.plaintext);
  if (state_ == State::tls_handshake && tls_->is_handshake_complete()) {
    state_ = State::events;
    sender_.add_header(header::authority, tls_->get_server_name());
    sender_.add_header(header::client_cn, tls_->get_client_cn());
  }
  if (!plaintext.empty() && !has_received_events_ && !is_allowed()) {
    state_ = State::closed;
    was_rejected_ = true;
    return;
  }
  receive_plaintext(plaintext);
  if (!is_suspended_) handle_tls_end();
}

// Closes the session if its TLS stream has failed or ended.
void Session::handle_tls_end() {
  if (tls_->get_state() == TlsStream::State::failed) {
    was_rejected_ = state_ == State::tls_handshake;
    if (!was_rejected_ && !tls_->has_received_alert())
      loss_cause_ = "a TLS record was invalid, so the rest of the connection cannot be decrypted";
    log::write_rate_limited("tls failed", "TLS connection from {} on {} failed: {}",
                            sender_.endpoint.to_string(), sender_.local_address.to_string(),
                            tls_->get_error());
    emit_events(pending_.get_view(), true, "TLS failed inside this line");
    state_ = State::closed;
  } else if (tls_->get_state() == TlsStream::State::closed) {
    emit_events(pending_.get_view(), true);
    state_ = State::closed;
  }
}

void Session::receive_plaintext(std::string_view bytes) {
  has_received_events_ |= !bytes.empty();
  context_.builder.begin_read(sender_);
  // Only the bytes that complete a pending event are copied. Later events are framed in `bytes`.
  while (!pending_.empty() && !bytes.empty()) {
    const size_t size = framer_.get_append_size(bytes, pending_.size());
    emit_events(pending_.append_bytes(bytes.substr(0, size)), false);
    bytes.remove_prefix(size);
    if (is_suspended_) return suspend_input(bytes);
  }
  if (!bytes.empty()) emit_events(bytes, false);
}

// Adds `unread` to the suspended input.
void Session::suspend_input(std::string_view unread) {
  if (!std::exchange(is_suspended_, true)) context_.suspended_size += pending_.size();
  pending_.append_bytes(unread);
  context_.suspended_size += unread.size();
}

void Session::clear_suspension() {
  if (std::exchange(is_suspended_, false)) context_.suspended_size -= pending_.size();
}

void Session::resume_input() {
  clear_suspension();
  context_.builder.begin_read(sender_);
  emit_events(pending_.get_view(), false);
  if (tls_ && !is_suspended_) handle_tls_end();
}

void Session::emit_events(std::string_view unread, bool at_end, std::string_view truncation_mark) {
  while (const auto event = framer_.read_next_event(unread, at_end)) {
    was_evicted_ &= event->is_fragment;
    std::string_view mark_text = was_evicted_ ? eviction_mark : framer_.get_error();
    if (event->is_unterminated && !event->is_fragment && !truncation_mark.empty())
      mark_text = truncation_mark;
    if (event->text.empty() || blank_line_count_ > 0) [[unlikely]]
      handle_blank_lines(*event);
    has_emitted_event_ |= !event->text.empty();
    context_.builder.emit_event(*event, mark_text);
    if (context_.builder.get_work_done() >= context_.work_limit && !at_end && !unread.empty()) {
      pending_.replace_bytes(unread);
      return suspend_input({});
    }
  }
  pending_.replace_bytes(unread);
}

// A blank line may be part of a multi-line event, which a later stage joins. It is only a separator
// at the start of the connection, and before a syslog message.
void Session::handle_blank_lines(const Line& event) {
  if (event.text.empty()) {
    if (has_emitted_event_ && framer_.is_reading_lines()) ++blank_line_count_;
    return;
  }
  if (!starts_with_priority(event.text)) context_.builder.set_blank_line_count(blank_line_count_);
  blank_line_count_ = 0;
}

void Session::finish_input(std::string_view truncation_mark) {
  if (state_ < State::tls_handshake && !pending_.empty()) read_preamble(pending_.get_view(), true);
  clear_suspension();
  if (state_ == State::events) {
    // Many senders close without a close_notify alert, so only a partial TLS record is an error.
    if (tls_ && tls_->has_partial_record()) {
      loss_cause_ = "the connection ended inside a TLS record, which cannot be decrypted";
      if (truncation_mark.empty()) truncation_mark = "the connection broke inside this line";
    }
    context_.builder.begin_read(sender_);
    emit_events(pending_.get_view(), true, truncation_mark);
  }
  state_ = State::closed;
  tls_.reset();
  if (!has_received_events_) ++context_.empty_session_count;
}

bool Session::is_handshaking() const {
  if (is_tls_port()) return state_ < State::events;
  return state_ == State::proxy_header && sender_.proxy && !pending_.empty();
}

void Session::log_handshake_timeout() const {
  if (state_ == State::tls_handshake || !pending_.empty()) {
    log::write_rate_limited("handshake timeout",
                            "closed {}: its {} did not complete within --handshake-timeout={}",
                            sender_.endpoint.to_string(),
                            state_ == State::proxy_header ? "PROXY header" : "TLS handshake",
                            format_duration(context_.builder.get_options().handshake_timeout));
  }
}

void Session::evict_pending_event() {
  if (state_ < State::tls_handshake && !pending_.empty()) read_preamble(pending_.get_view(), true);
  if (state_ != State::events || is_suspended_) return;
  context_.builder.begin_read(sender_);
  std::string_view unread = pending_.get_view();
  while (const auto fragment = framer_.take_fragment(unread)) {
    was_evicted_ = true;
    context_.builder.emit_event(*fragment, eviction_mark);
  }
  pending_.replace_bytes(unread);
}

}  // namespace runnel::pp_listen
