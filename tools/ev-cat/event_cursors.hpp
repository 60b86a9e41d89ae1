// Chooses the cursor of each joined event, so that a sink can acknowledge and deduplicate it.
//
// A sink skips a replayed record by its position, and an ack covers all earlier positions. So an
// event may have the position p only if none of its lines is after p, and every line up to p is in
// it or in an event that was written before it. While the events of several senders overlap in one
// stream there may be no such p. The event then has no cursor, and is delivered at least once;
// the cursors after it have Cursor::fragment_tag. So has a cursor that overtakes an event of
// another stream.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/base/text.hpp"

namespace runnel::ev_cat {

class EventCursors {
 public:
  // The lines of one event, which all belong to one stream.
  struct LineRange {
    std::string stream_prefix;  // empty if the lines have no cursors
    uint64_t first_position = 0;
    uint64_t last_position = 0;
  };

  // Call one of these two for each line, in input order. `cursor` is empty or valid.
  LineRange start_event(std::string_view cursor);
  void extend_event(LineRange& range, std::string_view cursor);

  // Returns the cursor for an event that is written now, or an empty string.
  std::string finish_event(const LineRange& range);

 private:
  struct StreamState {
    std::string last_cursor;
    // For the first position of each pending event, the cursor of the line before it.
    std::map<uint64_t, std::string> previous_cursors;
  };

  std::string take_cursor(const LineRange& range);

  bool has_written_fragment_ = false;
  StringMap<StreamState> streams_;  // by cursor prefix; only those with pending events
};

}  // namespace runnel::ev_cat
