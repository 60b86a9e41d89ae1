// Helpers for the tests of the ack protocol.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "common/base/event_fd.hpp"
#include "common/delivery/ack_server.hpp"
#include "common/record/record.hpp"
#include "tests/support/log_capture.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel::test::delivery {

using namespace std::chrono_literals;
using namespace ack_protocol;
using Messages = std::vector<Message>;
using ConnectionState = SinkState::ConnectionState;

inline constexpr std::string_view legacy_mismatch_error =
    "it uses ack protocol version 0 (an older build, with no version), but this tool uses "
    "version 4; install the same Runnel release for every stage, and restart the whole pipeline";

// The message types of Runnel 0.2.0.
enum class LegacyType : uint64_t {
  attach = 1,
  ack = 2,
  drop_report = 4,
  rejected = 6,
  backlog_request = 8
};

template <class Integer, size_t Count>
std::string to_bytes(const std::array<Integer, Count>& integers) {
  return {reinterpret_cast<const char*>(integers.data()), sizeof integers};
}

inline std::string encode_legacy_message(LegacyType type, StreamId stream = 0,
                                         uint64_t position = 0) {
  return to_bytes(std::array<uint64_t, 5>{static_cast<uint64_t>(type), stream, position});
}

inline std::string encode_packet(const Messages& messages) {
  return encode_packets(messages).at(0);
}

inline bool contains_text(std::string_view text, std::string_view expected) {
  return text.find(expected) != std::string_view::npos;
}

// A record with a cursor. `cursor_text` keeps the original after a filter has tagged it.
struct CursorRecord : Record {
  explicit CursorRecord(std::string text) : cursor_text(std::move(text)) {
    set_cursor(cursor_text);
  }
  CursorRecord(uint32_t address, StreamId stream, uint64_t position)
      : CursorRecord(Cursor::format_prefix(address, stream) + std::to_string(position)) {}

  std::string cursor_text;
};

// Returns an address on which this process has just stopped listening.
inline uint32_t find_unused_address() {
  uint32_t address = 0;
  AckSocket::listen_on_random_address(address);
  return address;
}

// Fails the test instead of hanging it. The timeout never expires in a test that passes.
inline void wait_until_readable(int descriptor) {
  REQUIRE(!Poller({descriptor}).wait_until(Clock::now() + 30s).empty());
}

// A real AckServer in this process, with the accumulated result of its updates.
struct TestSource {
  EventFd wakeup_fd;
  AckServer server{wakeup_fd};
  uint32_t address = server.get_address();
  AckUpdate state;

  void wait_until(const std::function<bool()>& condition) {
    for (;; wait_until_readable(wakeup_fd.get_descriptor())) {
      wakeup_fd.reset_counter();
      const AckUpdate update = server.take_update();
      state.sink = update.sink;
      state.has_backlog_request |= update.has_backlog_request;
      for (const auto& [stream, position] : update.acked_positions)
        state.acked_positions[stream] = position;
      if (condition()) return;
    }
  }
  void wait_for_positions(const Positions& expected) {
    wait_until([&] { return state.acked_positions == expected; });
  }
  void wait_for_backlog_request() {
    wait_until([&] { return std::exchange(state.has_backlog_request, false); });
  }
};

// A source of another version. For each connection it receives one packet, sends `response` unless
// that is empty, and disconnects. With an empty `response` it acts as Runnel 0.2.0 does on a packet
// that is shorter than its 40-byte message.
class IncompatibleSource {
 public:
  explicit IncompatibleSource(std::string response = "")
      : response_(std::move(response)), thread_([this] { serve_connections(); }) {}
  IncompatibleSource(const IncompatibleSource&) = delete;
  ~IncompatibleSource() {
    stop_fd_.notify_waiters();
    thread_.join();
  }

  uint32_t get_address() const { return address_; }
  size_t get_max_received_size() const { return max_received_size_; }

 private:
  void serve_connections() {
    Poller poller{listener_.get_descriptor(), stop_fd_.get_descriptor()};
    while (!poller.wait_until(never).is_readable(stop_fd_.get_descriptor())) {
      const auto socket = AckSocket::accept_peer(listener_);
      if (!socket) continue;
      max_received_size_ = std::max(max_received_size_.load(), socket->receive_packet().size());
      if (!response_.empty()) socket->send_packet(response_);
    }
  }

  std::string response_;
  uint32_t address_ = 0;
  File listener_ = AckSocket::listen_on_random_address(address_);
  EventFd stop_fd_;
  std::atomic<size_t> max_received_size_ = 0;
  std::thread thread_;
};

}  // namespace runnel::test::delivery
