#include "tools/kafka-get/partition_reader.hpp"

#include <algorithm>

#include "common/log/log.hpp"

namespace runnel::kafka_get {

PartitionReader::PartitionReader(std::string name, DataLossReporter& data_loss, LogRangeQuery query,
                                 StartFunction get_start, AnchorFunction make_anchor)
    : name_(std::move(name)),
      data_loss_(data_loss),
      get_start_(std::move(get_start)),
      make_anchor_(make_anchor),
      range_query_(query) {}

// While a fetch request is pending, the messages are those of the previous offset.
bool PartitionReader::is_fetching() const {
  return (state_ == State::reading || state_ == State::verifying) && !fetch_request_;
}

bool PartitionReader::has_been_silent(Clock::time_point now) const {
  return now - activity_time_ >
         (is_at_end_ ? max_silence_at_end
                     : max_silence_before_end * (1U << std::min(silence_count_, 8U)));
}

void PartitionReader::request_range() {
  anchor_held_messages();
  state_ = State::locating;
  range_.reset();
  fetch_request_.reset();
  range_query_ = {.expected_end = std::max(next_offset_, checkpoint_.limit_offset),
                  .needs_compaction = needs_compaction_};
}

void PartitionReader::handle_range(const LogRange& range, Clock::time_point now) {
  if (state_ != State::locating || range_query_) return;
  range_ = range;
  low_offset_ = range.low;
  if (get_start_) {
    std::optional<Start> start = get_start_(range);
    if (!start) return;
    get_start_ = nullptr;
    checkpoint_ = std::move(start->checkpoint);
    next_offset_ = written_offset_ = start->next_offset;
    ++revision_;
  }
  begin_verification(now);
}

void PartitionReader::handle_out_of_range() {
  if (is_started()) request_range();
}

void PartitionReader::handle_error(std::string error, bool is_permanent, Clock::time_point now) {
  if (!is_started() || state_ == State::failed) return;
  state_ = State::failed;
  fetch_request_.reset();
  error_ = std::move(error);
  is_error_permanent_ = is_permanent;
  activity_time_ = now;
}

void PartitionReader::clear_error() {
  error_.clear();
  is_error_permanent_ = false;
}

void PartitionReader::handle_interruption(Clock::time_point now) {
  if (state_ == State::reading) return begin_verification(now);
  if (state_ != State::verifying) return;
  activity_time_ = now;
  fetch_request_ = search_.get_probe().offset;
}

void PartitionReader::handle_timers(Clock::time_point now) {
  if (state_ == State::locating) {
    if (range_) handle_range(LogRange(*range_), now);
  } else if (state_ == State::failed) {
    if (now - activity_time_ >= error_retry_delay) request_range();
  } else if (now - activity_time_ >= idle_verify_interval) {
    handle_interruption(now);
  }
}

void PartitionReader::begin_verification(Clock::time_point now) {
  anchor_held_messages();
  state_ = State::verifying;
  activity_time_ = now;
  is_at_end_ = false;
  search_ = AnchorSearch(checkpoint_.anchors);
  if (range_) search_.restrict_to_range(range_->low, range_->high);
  continue_verification(std::nullopt);
}

// `result` is nullopt if the log has no record at the probe's offset. Compaction explains that, and
// so does a transaction marker that has replaced the record.
void PartitionReader::handle_probe(std::optional<AnchorSearch::ProbeResult> result,
                                   Clock::time_point now) {
  using enum AnchorSearch::ProbeResult;
  activity_time_ = now;
  needs_compaction_ = needs_compaction_ || !result;
  if (result != match && (!range_ || (!result && !range_->is_compacted.has_value())))
    return request_range();
  const int64_t probe_offset = search_.get_probe().offset;
  if (!result) result = range_ && range_->is_compacted.value_or(false) ? compacted : mismatch;
  search_.record_result(*result);
  continue_verification(result == match ? std::optional(probe_offset + 1) : std::nullopt);
}

// `fetch_offset` is where the current fetch continues, if it is usable.
void PartitionReader::continue_verification(std::optional<int64_t> fetch_offset) {
  if (!search_.is_complete()) {
    fetch_request_ = search_.get_probe().offset;
    return;
  }
  apply_search_result();
  resume_reading(fetch_offset);
}

void PartitionReader::apply_search_result() {
  const std::vector<RecordAnchor>& anchors = checkpoint_.anchors = search_.get_valid_anchors();
  if (!range_) return;  // the newest anchor matches, or there is none
  const int64_t proved_end = anchors.empty() ? range_->low : anchors.back().offset + 1;
  if (search_.has_diverged() || std::max(next_offset_, checkpoint_.limit_offset) > range_->high) {
    rewind_to(proved_end);
  } else if (search_.has_compacted_anchor()) {
    checkpoint_.renumber_from(std::max(next_offset_, proved_end), get_epoch_millis());
    ++revision_;
  }
  if (next_offset_ < range_->low) {
    data_loss_.report_loss({.source = name_,
                            .amount = static_cast<uint64_t>(range_->low - next_offset_),
                            .cause = "Kafka deleted them before they were delivered; raise the "
                                     "topic's retention, or keep the consumer running"});
    next_offset_ = range_->low;
  }
  // librdkafka reports the end only for a fetch at exactly the last stable offset.
  has_reached_end_ = has_reached_end_ || next_offset_ > range_->stable_end;
  skip_empty_offsets();
}

void PartitionReader::rewind_to(int64_t offset) {
  const int64_t previous_offset = std::max(next_offset_, checkpoint_.limit_offset);
  discard_held_messages();
  next_offset_ = std::min(next_offset_, offset);
  written_offset_ = std::min(written_offset_, offset);
  checkpoint_.rewind_to(offset, get_epoch_millis());
  has_reached_end_ = false;
  ++revision_;
  log::warning(
      "{} no longer has the records that preceded offset {}: its log was truncated or replaced; "
      "reading it from offset {}, which may repeat records (a compacted topic needs "
      "DESCRIBE_CONFIGS to avoid this)",
      name_, previous_offset, offset);
}

void PartitionReader::resume_reading(std::optional<int64_t> fetch_offset) {
  const std::vector<RecordAnchor>& anchors = checkpoint_.anchors;
  state_ = State::reading;
  range_.reset();
  const bool is_replay = !anchors.empty() && anchors.back().offset >= next_offset_;
  replay_end_offset_ = is_replay ? anchors.back().offset : INT64_MAX;
  // With no anchor, the record before the start becomes the first one.
  const int64_t offset = std::max(
      low_offset_, std::min(next_offset_, checkpoint_.limit_offset) - (anchors.empty() ? 1 : 0));
  if (offset != fetch_offset) fetch_request_ = offset;
}

void PartitionReader::handle_message(FetchedMessage message, Clock::time_point now) {
  if (!is_fetching()) return;
  const int32_t previous_broker_id = std::exchange(broker_id_, message.broker_id);
  if (state_ == State::verifying) {
    using enum AnchorSearch::ProbeResult;
    const RecordAnchor& probe = search_.get_probe();
    if (message.offset < probe.offset) return;
    if (message.offset > probe.offset) return handle_probe(std::nullopt, now);
    const bool is_same = probe.is_same_record(make_anchor_(message));
    return handle_probe(is_same ? match : mismatch, now);
  }
  const bool has_history = !checkpoint_.anchors.empty() || !held_.empty();
  const bool is_silent = has_been_silent(now);
  if (has_history && (broker_id_ != previous_broker_id || is_silent)) {
    if (is_silent && !is_at_end_) ++silence_count_;
    return begin_verification(now);
  }
  activity_time_ = now;
  is_at_end_ = false;
  if (!accept_offset(message, now)) return;
  silence_count_ = 0;
  next_offset_ = message.offset + 1;
  held_bytes_ += message.size;
  ++uncovered_size_.message_count;
  uncovered_size_.byte_count += message.size;
  held_.push_back(std::move(message));
  clear_error();
}

// Returns whether `message` is the next record to hold.
bool PartitionReader::accept_offset(const FetchedMessage& message, Clock::time_point now) {
  std::vector<RecordAnchor>& anchors = checkpoint_.anchors;
  if (message.offset >= replay_end_offset_) {
    if (!anchors.back().is_same_record(make_anchor_(message))) {
      begin_verification(now);
      return false;
    }
    replay_end_offset_ = INT64_MAX;
  }
  if (message.offset >= next_offset_) return true;
  if (!held_.empty()) return false;
  if (message.offset >= checkpoint_.limit_offset) {
    rewind_to(message.offset);  // this offset had no record when it was read before
    return true;
  }
  if (anchors.empty()) {
    anchors.push_back(make_anchor_(message));
    ++revision_;
  }
  return false;
}

void PartitionReader::handle_end_of_log(int64_t offset, Clock::time_point now) {
  if (!is_fetching()) return;
  if (state_ == State::verifying) {
    if (offset > search_.get_probe().offset) return handle_probe(std::nullopt, now);
    return handle_probe(AnchorSearch::ProbeResult::mismatch, now);
  }
  if (has_been_silent(now) || offset > replay_end_offset_) return begin_verification(now);
  activity_time_ = now;
  is_at_end_ = has_reached_end_ = true;
  next_offset_ = std::max(next_offset_, offset);
  skip_empty_offsets();
  clear_error();
}

// The anchors are densest at the end, where a truncation is most likely.
void PartitionReader::anchor_held_messages() {
  std::vector<RecordAnchor>& anchors = checkpoint_.anchors;
  const int64_t anchored_offset = anchors.empty() ? -1 : anchors.back().offset;
  const ptrdiff_t previous_count = std::ssize(anchors);
  for (size_t distance = 1; distance <= held_.size(); distance += 1 + distance / 8) {
    const FetchedMessage& message = held_[held_.size() - distance];
    if (message.offset <= anchored_offset) break;
    anchors.push_back(make_anchor_(message));
  }
  if (std::ssize(anchors) == previous_count) return;
  std::reverse(anchors.begin() + previous_count, anchors.end());
  checkpoint_.limit_offset = std::max(checkpoint_.limit_offset, anchors.back().offset + 1);
  thin_anchors(anchors);
}

void PartitionReader::discard_held_messages() {
  has_reached_end_ = has_reached_end_ && held_.empty();
  next_offset_ = get_unwritten_offset();
  held_.clear();
  held_bytes_ = 0;
  uncovered_size_ = {};
}

const Checkpoint& PartitionReader::prepare_checkpoint() {
  anchor_held_messages();
  uncovered_size_ = {};
  return checkpoint_;
}

PartitionReader::CommitState PartitionReader::get_commit_state() const {
  const int64_t offset = checkpoint_.anchors.empty() ? -1 : checkpoint_.anchors.back().offset;
  return {checkpoint_.acked_offset,
          offset < checkpoint_.acked_offset ? 0 : checkpoint_.get_position(offset), revision_};
}

bool PartitionReader::needs_commit() const {
  return revision_ != committed_.revision ||
         (!held_.empty() &&
          checkpoint_.get_position(held_.back().offset) > committed_.anchored_position);
}

bool PartitionReader::has_uncommitted_acks() const {
  return is_started() && checkpoint_.acked_offset != committed_.acked_offset;
}

void PartitionReader::apply_acks(const Positions& acks) {
  const auto ack = acks.find(checkpoint_.stream);
  if (!is_started() || ack == acks.end()) return;
  // An ack for a truncated record must not cover a replayed one that is not written yet.
  checkpoint_.advance_acked_offset(
      std::min(checkpoint_.get_offset_after(ack->second), written_offset_));
  skip_empty_offsets();
}

// A transaction ends with an offset that has no record, which no ack would ever cover.
void PartitionReader::skip_empty_offsets() {
  if (checkpoint_.acked_offset >= written_offset_)
    checkpoint_.advance_acked_offset(get_unwritten_offset());
}

}  // namespace runnel::kafka_get
