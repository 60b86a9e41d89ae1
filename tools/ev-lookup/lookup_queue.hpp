// The records that wait for Redis, or behind one that does. It does no I/O and reads no clock.
//
// Records leave in the order in which they came. Each has a request of its own: a reply to an
// earlier record's request could miss a key that was created in between. The time for retries
// counts from a record's arrival, so the waits of many misses overlap.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "common/base/clock.hpp"
#include "common/base/units.hpp"

namespace runnel::ev_lookup {

struct LookupResult {
  std::string values;      // see LookupFields; empty for a miss
  std::string_view error;  // a mark
};

struct QueuedRecord {
  std::string line;
  std::string key;
  std::optional<LookupResult> result;
  Clock::time_point arrival_time;
  Clock::time_point request_time;
  uint64_t miss_count = 0;
};

class LookupQueue {
 public:
  static constexpr size_t max_size = 16 * mebibyte;
  // More would only lengthen the server's queue, and push the records out of the CPU's cache.
  static constexpr size_t max_request_count = 4096;

  explicit LookupQueue(Duration retry_time) : retry_time_(retry_time) {}

  bool empty() const { return records_.empty(); }
  bool has_max_size() const { return size_ >= max_size; }
  bool is_full() const { return has_max_size() || !unsent_.empty(); }
  bool has_due_request(Clock::time_point now) const {
    return !unsent_.empty() || get_retry_time() <= now;
  }
  bool can_start_request() const;  // other than a retry
  bool is_awaiting_reply() const { return !sent_.empty(); }
  Clock::time_point get_retry_time() const;

  // A record that has a result needs no request.
  void add_record(QueuedRecord record);

  // Returns the next record whose request the caller must send now, or null.
  const QueuedRecord* start_request(Clock::time_point now);
  // These two apply to the oldest request. The second returns false if it will be repeated.
  const QueuedRecord& get_oldest_request() const { return *sent_.front(); }
  bool complete_request(LookupResult result, Clock::time_point now);
  // Call it when the connection is lost.
  void repeat_requests();
  // Gives each waiting record `error` as its result.
  void fail_requests(std::string_view error);

  // Returns the oldest record, if it has its result.
  std::optional<QueuedRecord> take_record();

 private:
  bool has_max_request_count() const;

  Duration retry_time_;
  std::deque<QueuedRecord> records_;  // the other containers point into it
  std::deque<QueuedRecord*> unsent_;
  std::deque<QueuedRecord*> sent_;
  std::multimap<Clock::time_point, QueuedRecord*> retries_;
  size_t size_ = 0;
  size_t max_values_size_ = 0;  // of all replies so far
};

}  // namespace runnel::ev_lookup
