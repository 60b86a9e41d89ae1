#include "tools/ev-cat/multiline_aggregator.hpp"

#include "common/delivery/cursor.hpp"
#include "common/stream/line_splitter.hpp"
#include "common/stream/mark.hpp"

namespace runnel::ev_cat {
namespace {

constexpr size_t max_pending_bytes = 2 * max_body_size;

// A syslog sender that does not escape line ends sends the rest of its message without a header.
bool is_syslog_continuation(const Record& record) {
  return record.get_error().starts_with("pp-listen: not syslog: it does not begin with");
}

// pp-listen counts blank lines in a header, instead of writing records for them.
size_t take_blank_line_count(Record& record) {
  const auto text = record.find_header(header::blank_lines);
  if (!text) return 0;
  const size_t count = std::min(parse_integer<size_t>(*text).value_or(0), max_body_size);
  record.remove_headers_if([](std::string_view name) { return name == header::blank_lines; });
  return count;
}

}  // namespace

MultilineAggregator::MultilineAggregator(const std::string& first_line_pattern,
                                         const std::optional<std::string>& key_template,
                                         EmitCallback emit_record)
    : first_line_regex_(first_line_pattern), emit_record_(std::move(emit_record)) {
  if (key_template) key_template_.emplace(*key_template);
}

// An event has one cursor, so it never spans two streams.
void MultilineAggregator::build_key(const Record& record) {
  const auto append_headers = [&](std::initializer_list<HeaderName> names) {
    for (const HeaderName name : names) key_.append(record.find_header(name).value_or("")) += '\0';
  };
  key_ = record.get_cursor().substr(0, Cursor::prefix_size);
  if (key_template_) {
    key_.append(1, '\0').append(key_template_->expand_record(record).text);
    channel_key_size_ = key_.size();
    return;
  }
  append_headers({header::origin, header::remote_address, header::remote_port, header::file,
                  header::topic, header::partition});
  channel_key_size_ = key_.size();
  append_headers(
      {HeaderName("host"), HeaderName("program"), HeaderName("pid"), HeaderName("stream")});
}

// A line that names no host or process continues the latest event of its connection.
std::optional<MultilineAggregator::EventIterator> MultilineAggregator::find_open_event(
    const Record& record) const {
  const bool is_bare = is_syslog_continuation(record) ||
                       key_.find_first_not_of('\0', channel_key_size_) == std::string::npos;
  const StringMap<EventIterator>& events = is_bare ? latest_events_by_channel_ : events_by_key_;
  const auto found =
      events.find(std::string_view(key_).substr(0, is_bare ? channel_key_size_ : key_.size()));
  if (found != events.end()) return found->second;
  const auto own = events_by_key_.find(key_);
  return own == events_by_key_.end() ? std::nullopt : std::optional(own->second);
}

void MultilineAggregator::add_record(Record& record) {
  using Outcome = MultilineEvent::Outcome;
  build_key(record);
  const bool is_standalone = record.is_marked() || record.is_tombstone();
  const size_t blank_line_count = take_blank_line_count(record);
  Outcome outcome = Outcome::starts_event;
  if (const auto event = find_open_event(record)) {
    if (!is_standalone || is_syslog_continuation(record)) {
      pending_bytes_ -= (*event)->get_memory_size();
      (*event)->text.add_empty_lines(blank_line_count);
      outcome = (*event)->text.add_line(first_line_regex_, record.get_body());
      pending_bytes_ += (*event)->get_memory_size();
    }
    outcome == Outcome::joined ? extend_event(*event, record) : flush_event(*event);
  }
  if (outcome != Outcome::joined) {
    if (is_standalone) return emit_event(record, cursors_.start_event(record.get_cursor()));
    // Only a record with a cursor needs to be passed on for its ack.
    if (record.get_body().empty() && record.get_cursor().empty()) return;
    start_event(record, outcome == Outcome::starts_fragment);
  }
  while (pending_bytes_ > max_pending_bytes) flush_event(pending_events_.begin());
}

void MultilineAggregator::extend_event(EventIterator event, const Record& record) {
  cursors_.extend_event(event->lines, record.get_cursor());
  event->deadline = Clock::now() + multiline_timeout;
  pending_events_.splice(pending_events_.end(), pending_events_, event);
  const auto latest =
      latest_events_by_channel_.find(std::string_view(key_).substr(0, channel_key_size_));
  if (latest != latest_events_by_channel_.end()) latest->second = event;
}

void MultilineAggregator::start_event(Record& record, bool is_fragment) {
  if (const auto found = events_by_key_.find(key_); found != events_by_key_.end())
    flush_event(found->second);
  Event event{key_,
              channel_key_size_,
              "",
              {record.get_body(), is_fragment, max_body_size},
              Clock::now() + multiline_timeout,
              cursors_.start_event(record.get_cursor())};
  record.set_cursor("");
  record.set_tombstone();
  metadata_line_.clear();
  record.write_json(metadata_line_);
  event.metadata_line = metadata_line_.get_view();
  pending_bytes_ += event.get_memory_size();
  events_by_key_[key_] = latest_events_by_channel_[key_.substr(0, channel_key_size_)] =
      pending_events_.insert(pending_events_.end(), std::move(event));
}

void MultilineAggregator::flush_event(EventIterator event) {
  pending_bytes_ -= event->get_memory_size();
  events_by_key_.erase(event->key);
  const auto latest = latest_events_by_channel_.find(
      std::string_view(event->key).substr(0, event->channel_key_size));
  if (latest != latest_events_by_channel_.end() && latest->second == event)
    latest_events_by_channel_.erase(latest);
  const Event completed = std::move(*event);
  pending_events_.erase(event);
  parser_.parse_record(completed.metadata_line, joined_record_);
  joined_record_.set_body(completed.text.get_body());
  if (completed.text.is_fragment())
    mark_record(joined_record_, make_fragment_reason(max_body_size));
  emit_event(joined_record_, completed.lines);
}

void MultilineAggregator::emit_event(Record& record, const EventCursors::LineRange& lines) {
  const std::string cursor = cursors_.finish_event(lines);
  record.set_cursor(cursor);
  emit_record_(record);
}

void MultilineAggregator::flush_expired_events(Clock::time_point now) {
  while (!pending_events_.empty() && pending_events_.front().deadline <= now)
    flush_event(pending_events_.begin());
}

}  // namespace runnel::ev_cat
