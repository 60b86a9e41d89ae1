#include "tools/ev-cat/event_cursors.hpp"

#include <set>

#include "common/delivery/cursor.hpp"
#include "tests/support/property.hpp"

namespace runnel::test {
namespace {

using ev_cat::EventCursors;

// Interleaves the events of three senders in one stream, and checks each cursor that they get.
class InterleavedEvents {
 public:
  void add_line(int64_t sender) {
    const std::string cursor = Cursor::format_prefix(1, 2) + std::to_string(++last_position_);
    const auto [event, is_new] = events_.try_emplace(sender);
    if (is_new) {
      event->second.range = cursors_.start_event(cursor);
    } else {
      cursors_.extend_event(event->second.range, cursor);
    }
    event->second.positions.insert(last_position_);
  }

  void finish_event(int64_t sender) {
    const auto node = events_.extract(sender);
    if (node.empty()) return;
    const std::string cursor = cursors_.finish_event(node.mapped().range);
    if (cursor.empty()) return;
    const uint64_t position = Cursor::parse_cursor_suffix(cursor).position;
    expect_true(position > written_position_, "a rising position");
    expect_true(position >= *node.mapped().positions.rbegin(), "no line after the position");
    for (const auto& [other_sender, event] : events_)
      expect_true(position < *event.positions.begin(), "no pending line up to the position");
    written_position_ = position;
  }

  bool is_fully_covered() const { return written_position_ == last_position_; }

 private:
  struct Event {
    EventCursors::LineRange range;
    std::set<uint64_t> positions;
  };

  EventCursors cursors_;
  std::map<int64_t, Event> events_;
  uint64_t last_position_ = 0;
  uint64_t written_position_ = 0;
};

}  // namespace

TEST_CASE("the cursor of a joined event covers its own lines and no pending line") {
  check_property([] {
    InterleavedEvents events;
    for (int64_t step_count = generate_number(0, 30); step_count > 0; --step_count) {
      const int64_t sender = generate_number(0, 2);
      generate_number(0, 2) == 0 ? events.finish_event(sender) : events.add_line(sender);
    }
    for (const int64_t sender : {0, 1, 2}) events.finish_event(sender);
    expect_true(events.is_fully_covered(), "a last cursor that covers every line");
  });
}

}  // namespace runnel::test
