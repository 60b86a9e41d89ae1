#include "tools/hdfs-bucket/bucket_writer.hpp"

#include "common/base/checksum.hpp"
#include "common/base/environment.hpp"
#include "common/base/filesystem.hpp"
#include "common/log/log.hpp"
#include "common/stream/mark.hpp"
#include "tools/hdfs-bucket/structured_data.hpp"

namespace runnel::hdfs_bucket {
namespace {

using namespace std::chrono_literals;

// Senders choose the headers, so they can create any number of buckets.
constexpr size_t max_open_files = 10'000;
// When a source requests a commit, its last records may still be in a pipe.
constexpr Duration requested_roll_delay = 50ms;

bool has_reached_limit(uint64_t value, uint64_t limit) { return limit > 0 && value >= limit; }

std::optional<WatermarkOptions> build_watermark_options(const BucketWriterOptions& options) {
  if (options.forget_after && !options.complete_after)
    throw UsageError("--forget-after has no effect without --complete-after; give both or neither");
  if (!options.complete_after) return std::nullopt;
  return WatermarkOptions{*options.complete_after,
                          options.forget_after.value_or(WatermarkOptions().forget_after),
                          options.roll_interval};
}

// The id is the same for all writers of a root.
uint64_t compute_root_id(const Destination& destination) {
  return compute_checksum(
      destination.is_local
          ? std::filesystem::weakly_canonical(absolute(destination.scratch_directory)).string()
          : destination.storage->format_location(""));
}

}  // namespace

BucketWriter::BucketWriter(StageContext& context, const BucketWriterOptions& options)
    : options_(options),
      watermark_options_(build_watermark_options(options)),
      shutdown_(context.shutdown),
      counters_(context.counters),
      commit_age_gauge_(context.metrics.register_age_gauge(last_commit_age)),
      event_time_gauge_(context.metrics.register_age_gauge(event_time_lag)),
      published_file_counter_(context.metrics.register_counter(
          {"files_published_total", "Files that readers can now see"})),
      destination_(parse_destination(
          options.destination, [this] { return executor_.is_cancelled(); }, context.stalls)),
      executor_(
          context.shutdown,
          std::max(destination_.storage->get_max_concurrency(), Publisher::max_compression_threads),
          &context.stalls, destination_.storage->format_location("")),
      path_resolver_(destination_.directory_template, options.path, destination_.is_local),
      output_(context),
      writer_id_(generate_random_number()),
      ack_sender_(watermark_options_ ? compute_root_id(destination_) : 0),
      publisher_(context, destination_, executor_, writer_id_, watermark_options_) {
  if (watermark_options_) {
    path_resolver_.track_bucket_ends();
    backlog_poller_.emplace(context.shutdown, ack_sender_, writer_id_, *watermark_options_);
  }
  if (context.is_check_only) check_writable_directory(destination_.scratch_directory);
  context.exit_if_check_only();
  commit_age_gauge_.reset_age();
  create_directories_durably(destination_.scratch_directory, destination_.is_local ? 0777 : 0700);
  background_commit_.start_task([this] {
    publisher_.recover_abandoned_batches();
    for (const uint64_t source_id : options_.forgotten_source_ids)
      publisher_.forget_source(source_id);
  });
  if (!wait_for_commit_or_stop()) return;
  finish_background_commit();
  source_announcer_.start_announcing(publisher_.get_watermarks().get_source_ids());
  if (backlog_poller_) backlog_poller_->start_polling(publisher_.get_watermarks());
  executor_.set_access_retry(true);  // until a batch shows that the source cannot wait
  if (publisher_.has_deferred_work()) start_background_commit();
}

const StagingDirectory& BucketWriter::get_staging_directory() {
  if (!staging_directory_) {
    staging_directory_ =
        StagingDirectory::create_for_writer(destination_.scratch_directory, writer_id_);
  }
  return *staging_directory_;
}

void BucketWriter::add_record(Record& record) {
  const StreamPosition origin = ack_sender_.track_record(record);
  const bool has_cursor = origin.stream != nullptr;
  if (backlog_poller_) backlog_poller_->observe_record(record, has_cursor);
  if (!batch_) {
    batch_ = std::make_unique<Batch>(
        get_staging_directory().get_batch_directory(++batch_count_), writer_id_, &syncer_,
        [this](const auto& write) { executor_.retry_local_write(write); });
    if (options_.roll_interval.count() > 0) roll_time_ = Clock::now() + options_.roll_interval;
  }
  if (has_cursor && (batch_->contains_position(origin) ||
                     origin.position <= get_position(published_positions_, origin.stream->id))) {
    return counters_.count_dropped();
  }
  if (record.is_tombstone() && options_.format == FileFormat::text && !record.is_marked())
    return counters_.count_dropped();
  const FileSet::OpenFile& file = stage_record(record, origin);
  if (!record.is_marked()) {
    const int64_t event_time_ms = path_resolver_.get_event_time();
    if (backlog_poller_) backlog_poller_->add_event_time(origin, event_time_ms);
    if (event_time_ms != 0) event_time_gauge_.set_time(event_time_ms);
  }
  counters_.count_passed(record.get_error());
  if (has_reached_limit(file.size(), options_.roll_size) ||
      has_reached_limit(file.metadata.record_count, options_.roll_count) ||
      batch_->get_file_count() >= max_open_files) {
    roll_unless_stopping();
  }
}

// Appends `record` to its file. Marks it if it has no valid path or row.
const FileSet::OpenFile& BucketWriter::stage_record(Record& record, StreamPosition origin) {
  std::optional<std::string_view> row;  // unset if the body needs no check
  const bool is_text = options_.format == FileFormat::text;
  if (is_text && record.may_have_control_bytes() && !record.is_marked()) {
    row = row_encoder_.encode_row(record.get_body());
    if (!row) mark_record(record, "a binary body contains a line end; use --format records");
  }
  const std::string_view structured_data = is_text ? get_row_structured_data(record) : "";
  if (structured_data.find_first_of("\r\n") != std::string_view::npos && !record.is_marked())
    mark_record(record, "the structured data contains a line end; use --format records");
  const std::string_view stem = path_resolver_.resolve_stem(record);
  const auto get_attributes = [&] { return inspect_first_record(record, stem); };
  return batch_->add_record(origin, stem, get_attributes, [&](Buffer& output) {
    if (is_text && !record.is_marked()) {
      if (!structured_data.empty()) {
        output.append_bytes(structured_data);
        output.append_bytes(' ');
      }
      row ? output.append_bytes(*row) : record.append_body(output);
      output.append_bytes('\n');
    } else {
      record.set_cursor("");
      record.write_json(output);
    }
  });
}

// Returns the attributes of the new file for `stem`.
FileAttributes BucketWriter::inspect_first_record(const Record& record, std::string_view stem) {
  FileAttributes attributes = path_resolver_.get_file_attributes(record);
  if (attributes.event_time_ms == 0) return attributes;
  attributes.sender = describe_sender(record);
  sender_monitor_.check_new_file(attributes.sender, stem.substr(0, stem.rfind('/')),
                                 attributes.event_time_ms, get_epoch_millis());
  return attributes;
}

void BucketWriter::flush_cursorless_records() {
  if (!batch_) return;
  batch_->flush_cursorless_files();
  // Only a source that replays can wait for an operator.
  executor_.set_access_retry(!batch_->has_cursorless_records() && !has_rolled_cursorless_records_);
}

void BucketWriter::receive_retired_streams() {
  if (!pending_acks_.empty()) return;  // they may point to a stream that would be evicted
  std::ranges::copy(ack_sender_.take_retired_streams(), std::back_inserter(retired_streams_));
}

IdleOptions BucketWriter::get_idle_options() {
  const auto poll_time = backlog_poller_ ? backlog_poller_->get_next_poll_time() : never;
  return {
      .idle_callback = [this] { flush_cursorless_records(); },
      .deadline = std::min({roll_time_, poll_time, source_announcer_.get_next_announcement_time()}),
      .wakeup_fd = poller_.get_descriptor(),
      .watch_stdout = true};
}

void BucketWriter::process_events() {
  if (background_commit_.is_done()) finish_background_commit();
  if (ack_sender_.take_commit_request() && batch_) {
    roll_time_ = std::min(roll_time_, Clock::now() + requested_roll_delay);
  }
  receive_retired_streams();
  if (backlog_poller_) {
    backlog_poller_->poll_if_due(has_rolled_cursorless_records_ ||
                                 (batch_ && batch_->has_cursorless_records()));
  }
  source_announcer_.announce_if_due(batch_count_ > 0);
  const Clock::time_point now = Clock::now();
  if (now >= flush_time_) {
    flush_time_ = now + FileSyncer::sync_delay;
    flush_cursorless_records();
    syncer_.throw_if_failed();
  }
  if (now >= roll_time_ || is_roll_deferred_) roll_unless_stopping();
  if (!background_commit_.is_started()) start_background_commit();
}

// A storage operation may last as long as an outage, and a supervisor may kill the process soon
// after its stop signal. The records that are still in the pipeline must be saved before that.
// Returns false if the background commit is still running.
bool BucketWriter::wait_for_commit_or_stop() {
  while (background_commit_.is_started() && !background_commit_.is_done()) {
    if (shutdown_.is_requested()) return false;
    shutdown_.wait_for_descriptor(background_commit_.get_descriptor(), never,
                                  ShutdownPhase::service);
  }
  return true;
}

// If the roll is deferred, the open batch grows beyond its limits.
void BucketWriter::roll_unless_stopping() {
  if (batch_ && batch_->has_cursorless_records()) {
    if (!is_roll_deferred_) flush_cursorless_records();
    if (!wait_for_commit_or_stop()) {
      is_roll_deferred_ = true;
      roll_time_ = never;
      return;
    }
  }
  roll_batch();
}

void BucketWriter::roll_batch() {
  is_roll_deferred_ = false;
  if (!batch_) return;
  flush_cursorless_records();
  finish_background_commit();
  syncer_.throw_if_failed();
  batch_->set_origins({ack_sender_.get_source_ids(),
                       backlog_poller_ ? backlog_poller_->take_batch_times() : BatchEventTimes()});
  sender_monitor_.reset_for_next_batch();
  has_rolled_cursorless_records_ = batch_->has_cursorless_records();
  rolled_batch_ = std::move(batch_);
  pending_acks_ = ack_sender_.get_unacked_positions();
  roll_time_ = never;
  start_background_commit();
}

// Does nothing unless there is a rolled batch, a poll result or deferred work.
void BucketWriter::start_background_commit() {
  auto poll_result = backlog_poller_ ? backlog_poller_->take_poll_result() : std::nullopt;
  if (abort_error_ || (!rolled_batch_ && !poll_result && !publisher_.has_deferred_work())) return;
  background_commit_.start_task([this, poll_result = std::move(poll_result),
                                 directory = get_staging_directory().get_directory(),
                                 retired_streams = std::exchange(retired_streams_, {}),
                                 may_defer = !has_input_ended_] {
    publisher_.complete_recovery();
    publisher_.retire_streams(retired_streams);
    if (poll_result) publisher_.advance_watermark(*poll_result, directory);
    if (rolled_batch_) {
      publisher_.commit_staged_batch(*rolled_batch_, ack_sender_, may_defer);
    } else {
      publisher_.run_deferred_step(directory);
    }
  });
}

void BucketWriter::finish_background_commit() {
  if (!background_commit_.is_started()) return;
  flush_cursorless_records();  // a failed commit ends the process
  run_storage_operation([&] {
    background_commit_.wait_for_task();
    for (const StreamPosition position : std::exchange(pending_acks_, {})) {
      ack_sender_.acknowledge_position(position);
    }
    ack_sender_.send_acks();
    receive_retired_streams();
    if (rolled_batch_) commit_age_gauge_.reset_age();
    rolled_batch_.reset();
    has_rolled_cursorless_records_ = false;
  });
}

// Runs `operation`, and prints the locations that it has published. If the shutdown deadline passes
// during an outage, the error is deferred to finish_input(), so that the remaining input is still
// saved in local files.
void BucketWriter::run_storage_operation(const std::function<void()>& operation) {
  if (abort_error_) return;
  try {
    operation();
  } catch (const TemporaryError& error) {
    abort_error_ = error;
  }
  published_positions_ = publisher_.get_published_positions();
  try {
    const std::vector<std::string> locations = publisher_.take_published_locations();
    published_file_counter_.add_count(locations.size());
    for (const std::string& location : locations) output_.write_line(location);
    output_.flush_buffer();
  } catch (const BrokenPipeError&) {
    // The next wait for input detects this too, and then finishes the sink.
    log::debug("cannot print the published paths: stdout has no reader");
  }
}

void BucketWriter::finish_input() {
  ack_sender_.take_commit_request();  // receives the id of a source that has just attached
  has_input_ended_ = true;
  if (batch_count_ == 0) executor_.set_access_retry(false);
  roll_batch();
  finish_background_commit();
  receive_retired_streams();
  if (staging_directory_ || !retired_streams_.empty()) {
    run_storage_operation([&] {
      publisher_.retire_streams(retired_streams_);
      publisher_.finish_deferred_work(get_staging_directory().get_directory());
      if (const auto poll_result =
              backlog_poller_ ? backlog_poller_->poll_final_reports() : std::nullopt) {
        publisher_.advance_watermark(*poll_result, staging_directory_->get_directory());
      }
      publisher_.close_staging_directory(*staging_directory_);
    });
  }
  if (abort_error_) {
    throw TemporaryError("{}; the next start publishes the files in {}", abort_error_->what(),
                         destination_.scratch_directory.string());
  }
}

}  // namespace runnel::hdfs_bucket
