// Joins the lines of a multi-line event into one record. Records of different origins are
// interleaved in a pipe, so a line continues the open event of its key: by default its connection,
// file or partition, together with its host and process. The cursor of an event is chosen by
// EventCursors.
#pragma once

#include <functional>
#include <list>
#include <string>

#include "common/base/clock.hpp"
#include "common/base/text.hpp"
#include "common/multiline/multiline_event.hpp"
#include "common/record/general_parser.hpp"
#include "common/template/template.hpp"
#include "tools/ev-cat/event_cursors.hpp"

namespace runnel::ev_cat {

class MultilineAggregator {
 public:
  using EmitCallback = std::function<void(Record&)>;

  // Only a body that matches `first_line_pattern` starts an event. Throws UsageError if the pattern
  // or `key_template` is invalid.
  MultilineAggregator(const std::string& first_line_pattern,
                      const std::optional<std::string>& key_template, EmitCallback emit_record);

  // The cursor of `record` must be empty or valid.
  void add_record(Record& record);

  // Returns the time at which the least recently extended event expires, or `never` if none is
  // pending.
  Clock::time_point get_next_deadline() const {
    return pending_events_.empty() ? never : pending_events_.front().deadline;
  }
  void flush_expired_events(Clock::time_point now);

 private:
  struct Event {
    std::string key;
    size_t channel_key_size;  // of the prefix of `key` that names the connection, file or partition
    std::string metadata_line;  // the serialized first record, with a null body
    MultilineEvent text;
    Clock::time_point deadline;
    EventCursors::LineRange lines;

    size_t get_memory_size() const {
      return sizeof(Event) + 3 * key.size() + metadata_line.size() + text.get_body().size();
    }
  };
  using EventIterator = std::list<Event>::iterator;

  void build_key(const Record& record);
  std::optional<EventIterator> find_open_event(const Record& record) const;
  void extend_event(EventIterator event, const Record& record);
  void start_event(Record& record, bool is_fragment);
  void emit_event(Record& record, const EventCursors::LineRange& lines);
  void flush_event(EventIterator event);

  Regex first_line_regex_;
  std::optional<Template> key_template_;
  EmitCallback emit_record_;
  std::list<Event> pending_events_;  // ordered by deadline
  StringMap<EventIterator> events_by_key_;
  StringMap<EventIterator> latest_events_by_channel_;
  size_t pending_bytes_ = 0;
  std::string key_;  // of the latest record
  size_t channel_key_size_ = 0;
  EventCursors cursors_;
  Buffer metadata_line_;
  GeneralParser parser_;
  Record joined_record_;
};

}  // namespace runnel::ev_cat
