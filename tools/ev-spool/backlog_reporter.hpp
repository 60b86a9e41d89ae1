// Builds a spool's backlog reports. It does no I/O. A stream lags while it has unacknowledged
// records, and also while more are expected: its writer has stored some in the last two seconds,
// has some that it cannot store yet, or was interrupted before the end of its input.
#pragma once

#include <set>

#include "common/delivery/backlog_report.hpp"
#include "tools/ev-spool/spool_reader.hpp"

namespace runnel::ev_spool {

class BacklogReporter {
 public:
  explicit BacklogReporter(std::string directory) : directory_(std::move(directory)) {}

  // `busy_writers` have records that they have not stored. 0 stands for one that `state` lacks.
  BacklogReport build_report(const SpoolState& state,
                             std::map<StreamId, SpoolReader::StreamProgress> streams,
                             const std::set<StreamId>& busy_writers, Clock::time_point now);

 private:
  struct ReportedPosition {
    uint64_t synced_position = 0;
    Clock::time_point change_time;  // of the first report that had `synced_position`
  };

  std::string directory_;
  std::map<StreamId, ReportedPosition> reported_positions_;  // of each running writer
};

}  // namespace runnel::ev_spool
