// Names the senders whose event times are evidently wrong. It sees only the first record of each
// file, so it adds no work for the others.
#pragma once

#include <cstdint>
#include <string>

#include "common/base/text.hpp"
#include "common/record/record.hpp"

namespace runnel::hdfs_bucket {

// Returns the headers that identify where `record` came from, such as "topic t, partition 3, key
// k". The result is empty if it has none of them.
std::string describe_sender(const Record& record);

class SenderMonitor {
 public:
  // Logs a warning if `event_time_ms` is far in the future, or if the event times of `sender` have
  // jumped back and forth many times in this batch. A backfill moves in one direction.
  void check_new_file(const std::string& sender, std::string_view directory, int64_t event_time_ms,
                      int64_t now_ms);

  void reset_for_next_batch() { histories_.clear(); }

 private:
  struct SenderHistory {
    int64_t last_time_ms = 0;
    bool was_jump_forward = true;
    uint32_t reversal_count = 0;
  };

  StringMap<SenderHistory> histories_;  // by sender
};

}  // namespace runnel::hdfs_bucket
