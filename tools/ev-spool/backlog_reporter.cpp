#include "tools/ev-spool/backlog_reporter.hpp"

#include <fmt/format.h>

#include <utility>

namespace runnel::ev_spool {
namespace {

// Two reports may be milliseconds apart, so equal positions in both do not show an idle writer.
constexpr Duration min_writer_idle_time = std::chrono::seconds(2);

}  // namespace

BacklogReport BacklogReporter::build_report(const SpoolState& state,
                                            std::map<StreamId, SpoolReader::StreamProgress> streams,
                                            const std::set<StreamId>& busy_writers,
                                            Clock::time_point now) {
  BacklogReport report{.source_id = state.source_id, .description = "spool " + directory_};
  for (const auto& [stream, seconds] : state.writers) streams.try_emplace(stream);
  for (const StreamId stream : busy_writers) streams.try_emplace(stream);
  const auto previous_positions = std::exchange(reported_positions_, {});
  for (const auto& [stream, progress] : streams) {
    const auto writer = state.writers.find(stream);
    const bool is_interrupted = writer != state.writers.end() && writer->second != 0;
    bool has_more = progress.has_unread_records || busy_writers.contains(stream) || is_interrupted;
    if (writer != state.writers.end() && !is_interrupted) {
      const auto previous = previous_positions.find(stream);
      const bool is_unchanged = previous != previous_positions.end() &&
                                previous->second.synced_position == progress.synced_position;
      const Clock::time_point change_time = is_unchanged ? previous->second.change_time : now;
      reported_positions_[stream] = {progress.synced_position, change_time};
      has_more |= progress.synced_position != 0 && now - change_time < min_writer_idle_time;
    }
    if (!has_more && progress.acked_position >= progress.emitted_position) continue;
    report.lagging_streams.push_back(
        {stream, progress.acked_position,
         has_more ? BacklogReport::unknown_end : progress.emitted_position,
         is_interrupted ? fmt::format("the interrupted input of {0} (restart its pipeline, or run "
                                      "ev-spool {0} --put < /dev/null)",
                                      directory_)
                        : "the backlog of " + directory_});
  }
  return report;
}

}  // namespace runnel::ev_spool
