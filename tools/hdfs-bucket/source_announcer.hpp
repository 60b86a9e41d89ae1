// Tells the sources that the commit log knows that they have run before, so that `kafka-get -o end`
// does not skip a backlog after its group has lost its offsets. Until a record arrives, the sink
// cannot know which source is its own, or whether that one listens yet, so it repeats the
// announcement to all of them.
#pragma once

#include <cstdint>
#include <set>
#include <utility>

#include "common/base/clock.hpp"
#include "common/delivery/ack_sender.hpp"

namespace runnel::hdfs_bucket {

class SourceAnnouncer {
 public:
  void start_announcing(std::set<uint64_t> source_ids) {
    source_ids_ = std::move(source_ids);
    start_time_ = Clock::now();
    announce_sources();
  }

  Clock::time_point get_next_announcement_time() const { return next_time_; }

  // The first call after a record has arrived makes the last announcement.
  void announce_if_due(bool has_received_records) {
    if (next_time_ == never || (!has_received_records && Clock::now() < next_time_)) return;
    announce_sources();
    if (has_received_records) next_time_ = never;
  }

 private:
  void announce_sources() {
    if (source_ids_.empty()) return;
    for (const uint64_t source_id : source_ids_) AckSender::announce_known_source(source_id);
    const Clock::time_point now = Clock::now();
    next_time_ = now + Duration(now - start_time_ < std::chrono::seconds(30) ? 100 : 1000);
  }

  std::set<uint64_t> source_ids_;
  Clock::time_point start_time_;
  Clock::time_point next_time_ = never;
};

}  // namespace runnel::hdfs_bucket
