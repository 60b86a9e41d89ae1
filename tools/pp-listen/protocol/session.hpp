// Converts the bytes of one connection to records, without any socket I/O.
//
// A connection consists of an optional PROXY header, a handshake on a tls: port, and then events. A
// PROXY header is recognized only at the start. On a tls: port, only decrypted bytes become
// records.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "common/net/framer.hpp"
#include "common/net/tls_stream.hpp"
#include "tools/pp-listen/protocol/pending_buffer.hpp"
#include "tools/pp-listen/protocol/record_builder.hpp"

namespace runnel::pp_listen {

// The state that all sessions share.
struct SessionContext {
  static constexpr uint64_t no_work_limit = UINT64_MAX;

  RecordBuilder& builder;
  const TlsContext* tls = nullptr;
  Buffer plaintext;
  uint64_t work_limit = no_work_limit;  // the value of builder.get_work_done() that suspends
  size_t pending_size = 0;
  size_t suspended_size = 0;         // the part of `pending_size` in suspended sessions
  uint64_t empty_session_count = 0;  // sessions without events: mostly health checks
};

class Session {
 public:
  Session(SessionContext& context, PeerInfo sender);

  const PeerInfo& get_sender() const { return sender_; }

  void receive_bytes(std::string_view bytes);

  // A session that reaches SessionContext::work_limit is suspended: it buffers the rest of its
  // input. The caller then calls resume_input() instead of receive_bytes().
  bool is_suspended() const { return is_suspended_; }
  void resume_input();

  // A closed session ignores further input. The caller sends the pending output, calls
  // finish_input(), and closes the socket.
  bool is_closed() const { return state_ == State::closed; }

  // Returns the TLS bytes to send to the client, or null if there are none. The caller erases those
  // that it has sent.
  std::string* get_pending_output() {
    return tls_ && !tls_->get_pending_output().empty() ? &tls_->get_pending_output() : nullptr;
  }

  // Emits the pending event at the end of the connection. If the sender did not close it cleanly,
  // `truncation_mark` states the cause, and becomes the mark of an unterminated event.
  void finish_input(std::string_view truncation_mark = {});

  // Returns whether --handshake-timeout applies: a PROXY header or TLS handshake is incomplete. A
  // load balancer may delay its header until its client sends data, so on a plain port the timeout
  // starts only at the first byte.
  bool is_handshaking() const;
  void log_handshake_timeout() const;

  // Returns whether further input may start a TLS handshake.
  bool is_before_tls_handshake() const { return is_tls_port() && state_ < State::tls_handshake; }
  size_t get_handshake_size() const { return tls_ ? tls_->get_handshake_size() : 0; }

  // Returns whether the session closed because of --allow, the wrong protocol or a failed
  // handshake.
  bool was_rejected() const { return was_rejected_; }
  // Returns why input of an accepted sender could not be emitted, or "" if all of it was.
  std::string_view get_loss_cause() const { return loss_cause_; }

  size_t get_pending_size() const { return pending_.size(); }

  // Frees the buffer of an incomplete event by emitting its contents as marked fragments. Does
  // nothing to a suspended session.
  void evict_pending_event();

  // Returns whether another process can continue the session.
  bool is_transferable() const { return !is_tls_port() && !is_closed(); }
  // Returns the state of a session that is not suspended, for restore_state() in another process.
  // Call abandon_input() once that process has it.
  std::string save_state();
  void abandon_input();
  // For a new session. Throws FatalError if `state` is malformed.
  void restore_state(std::string_view state);
  // Returns whether the options of this process admit the sender of a restored session.
  bool is_still_allowed() const;

 private:
  enum class State { proxy_header, tls_detection, tls_handshake, events, closed };

  void visit_state(auto& visit);
  void read_preamble(std::string_view bytes, bool at_end);
  void read_proxy_header(std::string_view& unread, bool at_end);
  void detect_tls(std::string_view& unread, bool at_end);
  void receive_ciphertext(std::string_view bytes);
  void handle_tls_end();
  void handle_blank_lines(const Line& event);
  void suspend_input(std::string_view unread);
  void clear_suspension();
  void receive_plaintext(std::string_view bytes);
  void emit_events(std::string_view unread, bool at_end, std::string_view truncation_mark = {});
  bool is_allowed() const { return sender_.is_allowed(context_.builder.get_options()); }
  bool is_tls_port() const { return sender_.local_address.transport == Transport::tls; }

  SessionContext& context_;
  PeerInfo sender_;
  State state_ = State::proxy_header;
  bool has_received_events_ = false;
  bool has_emitted_event_ = false;
  int64_t blank_line_count_ = 0;  // since the last event
  bool was_evicted_ = false;
  bool was_rejected_ = false;
  bool is_suspended_ = false;
  std::string_view loss_cause_;
  std::unique_ptr<TlsStream> tls_;
  Framer framer_;
  PendingBuffer
      pending_;  // an incomplete PROXY header, TLS record prefix or event; or suspended input
};

}  // namespace runnel::pp_listen
