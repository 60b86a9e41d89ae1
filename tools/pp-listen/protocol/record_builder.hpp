// Builds a record for each event. The events of one read share the headers that describe their
// sender, so those are serialized once per read.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "common/stream/charset_converter.hpp"
#include "common/time/timestamp_parser.hpp"
#include "tools/pp-listen/protocol/peer_info.hpp"

namespace runnel::pp_listen {

class RecordBuilder {
 public:
  using RecordCallback = std::function<void(const Record&)>;

  // Throws UsageError if --charset or --tz is unknown.
  RecordBuilder(const ListenOptions& options, RecordCallback emit_record);

  const ListenOptions& get_options() const { return options_; }

  // Returns the work of all records so far: an estimate of their size as JSON, in bytes.
  uint64_t get_work_done() const { return work_done_; }

  // Starts a new read, with a new arrival time. `sender` must stay valid while its events are
  // emitted.
  void begin_read(const PeerInfo& sender) {
    arrival_millis_ = unknown_time;
    switch_sender(sender);
  }
  // Changes the sender within a read, and keeps the arrival time.
  void switch_sender(const PeerInfo& sender) {
    sender_ = &sender;
    has_sender_headers_ = false;
  }

  // Emits a record for `event` unless it is empty. A non-empty `error` becomes its mark.
  void emit_event(const Line& event, std::string_view error = {}) {
    if (!event.text.empty()) emit_record(event, error);
  }

  // Gives the next record the number of blank lines that preceded its event.
  void set_blank_line_count(int64_t count) { blank_line_count_ = count; }

  // Emits input that is not an event, marked with `error`. It is passed as a fragment, so neither
  // --charset nor --syslog applies to it.
  void emit_invalid_input(std::string_view bytes, std::string_view error) {
    emit_event({bytes, true}, error);
  }

 private:
  static constexpr int64_t unknown_time = -1;

  void emit_record(const Line& event, std::string_view error);
  void serialize_sender_headers();
  void add_syslog_headers();
  void add_flume_headers();

  const ListenOptions& options_;
  RecordCallback emit_record_;
  int64_t blank_line_count_ = 0;
  CharsetConverter charset_;
  std::optional<TimestampParser> timestamp_parser_;
  std::string fragment_mark_;
  const PeerInfo* sender_ = nullptr;
  bool has_sender_headers_ = false;
  int64_t arrival_millis_ = unknown_time;
  uint64_t work_done_ = 0;
  uint64_t work_per_record_ = 0;  // for the headers of `sender_`
  Record sender_headers_;
  Record record_;
  Buffer body_storage_;
};

}  // namespace runnel::pp_listen
