#include "tools/ev-spool/spool_writer.hpp"

#include <algorithm>
#include <utility>

#include "common/base/units.hpp"
#include "common/log/log.hpp"
#include "tools/ev-spool/poll_schedule.hpp"

namespace runnel::ev_spool {
namespace {

constexpr size_t max_sync_size = 3 * mebibyte;
constexpr Duration source_exit_delay{100};
constexpr Duration announcement_timeout = std::chrono::minutes(1);

}  // namespace

SpoolWriter::SpoolWriter(StageContext& context, SpoolDirectory& directory, uint64_t max_size,
                         Duration max_sync_delay)
    : context_(context),
      directory_(directory),
      max_size_(max_size),
      max_sync_delay_(max_sync_delay),
      segments_(directory, max_size),
      ack_sender_(segments_.get_stream_id()),
      backlog_client_(context.shutdown, ack_sender_),
      space_watch_(context.stalls) {
  for (const auto& [source_id, seconds] : directory.get_state().upstream_sources) {
    unannounced_sources_.push_back(source_id);
  }
  poll_directory(Clock::now());
}

void SpoolWriter::add_record(Record& record) {
  if (is_synced()) sync_deadline_ = Clock::now() + max_sync_delay_;
  const auto [stream, position] = track_record(record);
  if (stream != nullptr) {
    uint64_t& last_position = find_last_position(stream->id);
    if (position <= last_position) return context_.counters.count_dropped();
    last_position = position;
    record.set_cursor("");
  }
  if (queue_.add_record(record, stream != nullptr ? stream->id : 0, position) &&
      queue_.get_bytes().size() >= std::min(max_sync_size, segments_.get_segment_size_limit()) &&
      disk_error_.empty()) {
    sync_records();
  }
}

// After a position out of order, the buffered positions may cover records that have not arrived.
// Storing them would make the next run skip those records.
StreamPosition SpoolWriter::track_record(const Record& record) {
  try {
    return ack_sender_.track_record(record);
  } catch (const FatalError&) {
    stop_storing();
    throw;
  }
}

uint64_t& SpoolWriter::find_last_position(StreamId stream) {
  if (const auto found = last_positions_.find(stream); found != last_positions_.end()) {
    return found->second;
  }
  has_seen_cursor_ = true;
  if (!peer_positions_) {
    directory_.refresh_state();
    peer_positions_ = directory_.scan_incoming_positions(get_stream_id());
  }
  return last_positions_[stream] = std::max(segments_.get_incoming_position(stream),
                                            get_position(*peer_positions_, stream));
}

void SpoolWriter::sync_records() {
  if (is_synced() || !is_storing_) return;
  queue_.finish_frame();
  const size_t queued_size = queue_.get_bytes().size();
  try {
    segments_.store_frames(queue_);
    disk_error_.clear();
    disk_full_since_ = sync_deadline_ = never;
    peer_positions_.reset();
    ack_sender_.acknowledge_all();
    ack_sender_.send_acks();
  } catch (const DiskFullError& error) {
    if (disk_error_.empty()) {
      log::write_rate_limited("disk space", "{}; input is paused until disk space is available",
                              error.what());
    }
    if (disk_error_.empty() || queue_.get_bytes().size() < queued_size) {
      disk_full_since_ = Clock::now();
    }
    disk_error_ = error.what();
  }
  directory_.refresh_state();
  update_pause();
}

void SpoolWriter::process_events() {
  const Clock::time_point now = Clock::now();
  const bool is_commit_requested = ack_sender_.take_commit_request();
  if (disk_error_.empty() && (is_commit_requested || now >= sync_deadline_)) sync_records();
  if (is_synced()) segments_.retire_incoming_streams(ack_sender_.take_retired_streams());
  if (now >= next_poll_time_) poll_directory(now);
}

Clock::time_point SpoolWriter::get_deadline() const {
  return disk_error_.empty() ? std::min(sync_deadline_, next_poll_time_) : next_poll_time_;
}

void SpoolWriter::poll_directory(Clock::time_point now) {
  directory_.refresh_state();
  announce_upstream_sources(now);
  try {
    segments_.close_segment_if_due();
    if (now >= next_checkpoint_time_) {
      next_checkpoint_time_ = now + checkpoint_interval;
      save_checkpoint();
    }
  } catch (const DiskFullError& error) {  // the segments have all that the checkpoint would have
    log::debug("{}", error.what());
  }
  if (!disk_error_.empty()) sync_records();
  update_pause();
  if (is_paused()) {
    next_poll_time_ = compute_next_poll_time(paused_since_, now);
  } else {
    next_poll_time_ = unannounced_sources_.empty() ? next_checkpoint_time_
                                                   : compute_next_poll_time(start_time_, now);
  }
}

void SpoolWriter::save_checkpoint() {
  if (disk_error_.empty()) sync_records();
  if (is_synced()) segments_.retire_incoming_streams(ack_sender_.take_retired_streams());
  segments_.add_upstream_sources(ack_sender_.get_source_ids());
  segments_.save_checkpoint();
  if (is_synced()) last_positions_.clear();
}

// A source that has lost its checkpoint must learn that it ran before. It may still be starting.
void SpoolWriter::announce_upstream_sources(Clock::time_point now) {
  if (now > start_time_ + announcement_timeout) unannounced_sources_.clear();
  std::erase_if(unannounced_sources_, AckSender::announce_known_source);
}

void SpoolWriter::update_pause() {
  const bool should_pause =
      is_storing_ && (!disk_error_.empty() || directory_.measure_total_size() >= max_size_);
  if (should_pause != is_paused()) {
    segments_.set_paused(should_pause);
    paused_since_ = should_pause ? Clock::now() : never;
    schedule_poll();
  }
  if (!should_pause) return space_watch_.end_wait();
  const bool has_reader = directory_.get_access() == SpoolDirectory::Access::deliver ||
                          directory_.get_flags().is_set(ProcessFlag::reader_running, 0);
  space_watch_.begin_wait(fmt::format(
      "space in {}: {}; input is paused{}", directory_.get_path().string(),
      disk_error_.empty() ? fmt::format("it has reached --max-size={}", format_size(max_size_))
                          : disk_error_,
      has_reader ? "" : ", and no ev-spool --follow is running"));
}

Duration SpoolWriter::get_disk_full_duration() const {
  if (disk_full_since_ == never) return Duration::zero();
  return std::chrono::floor<Duration>(Clock::now() - disk_full_since_);
}

void SpoolWriter::remove_size_limit() {
  if (std::exchange(max_size_, UINT64_MAX) != UINT64_MAX) update_pause();
}

void SpoolWriter::stop_storing() {
  is_storing_ = false;
  update_pause();
}

std::vector<BacklogReport> SpoolWriter::poll_source_reports() {
  backlog_client_.request_reports();
  backlog_client_.wait_for_reports(backlog_client_.get_final_report_deadline());
  return backlog_client_.take_reports();
}

// The input also ends if its source is killed or stopped. A source that has finished sends a final
// report, or keeps responding while it waits for the ack of records that a filter has dropped.
bool SpoolWriter::have_sources_finished() {
  std::vector<BacklogReport> reports = poll_source_reports();
  if (std::ranges::any_of(reports, &BacklogReport::is_final)) return true;
  if (reports.empty() || context_.shutdown.is_requested()) return false;
  context_.shutdown.sleep_for(source_exit_delay, ShutdownPhase::pipeline);
  return !poll_source_reports().empty();
}

void SpoolWriter::finish_stream(bool has_input_ended) {
  segments_.finish_stream(has_input_ended &&
                          (!has_seen_cursor_ || (is_synced() && have_sources_finished())));
  stop_storing();
  try {
    save_checkpoint();
  } catch (const DiskFullError& error) {  // another process recovers the segment
    log::debug("{}", error.what());
  }
}

}  // namespace runnel::ev_spool
