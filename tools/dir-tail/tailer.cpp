#include "tools/dir-tail/tailer.hpp"

#include <fmt/ranges.h>

#include "common/base/environment.hpp"
#include "common/base/filesystem.hpp"
#include "common/base/text.hpp"
#include "common/stream/source_driver.hpp"
#include "tools/dir-tail/checkpoint/flume_positions.hpp"
#include "tools/dir-tail/checkpoint/positions_file.hpp"
#include "tools/dir-tail/checkpoint/stream_retirer.hpp"
#include "tools/dir-tail/discovery/file_scanner.hpp"
#include "tools/dir-tail/file_reader.hpp"
#include "tools/dir-tail/record_writer.hpp"

namespace runnel::dir_tail {
namespace {

using namespace std::chrono_literals;

// A task whose cost grows with the number of files, and which therefore runs less often if there
// are many.
struct Interval {
  Duration minimum;
  std::chrono::microseconds per_file;

  Duration scale_to_files(size_t file_count) const {
    return std::max(minimum,
                    std::chrono::floor<Duration>(per_file * static_cast<int64_t>(file_count)));
  }
};

constexpr Interval watched_scan_interval{1s, 1500us};
constexpr Interval unwatched_scan_interval{1s, 100us};  // if inotify may miss changes
constexpr Interval early_scan_interval{20ms, 25us};
constexpr Interval checkpoint_interval{1s, 200us};
// A block may have no records, so a full output buffer does not end every iteration.
constexpr int max_blocks_per_iteration = 16;
// copytruncate destroys the lines that follow its copy, so nothing is delayed for this long after a
// copy has been created.
constexpr Duration copy_timeout = 30s;
// How long --from end waits for a sink to say that this is not the first run. A sink says so only
// before its first record.
constexpr Duration earlier_run_timeout = 1s;

class Tailer final : public Source, public Checkpointer {
 public:
  Tailer(StageContext& context, const TailOptions& options)
      : context_(context),
        options_(options),
        file_count_(context.metrics.register_gauge({"files", "Files that are being followed"})),
        checkpoint_age_(context.metrics.register_age_gauge(last_commit_age)),
        decoder_(options.decoder),
        scanner_(options.globs, options.name_pattern,
                 !options.is_once && options.linger > Duration::zero()),
        // In the background, so that rotated files are still opened while the sink is blocked.
        driver_(context, *this, options.output, SourceDriver::OutputMode::background),
        record_writer_(output_, options.decoder.is_container_log,
                       options.limits.count.value_or(UINT64_MAX)) {
    if (context.is_check_only) check_state_files();
    context.exit_if_check_only();
    std::optional<StoredPositions> stored =
        options.positions ? open_positions_file() : std::nullopt;
    StartPolicy start_policy =
        stored ? StartPolicy{.skips_archives = !stored->scan} : create_start_policy();
    registry_.emplace(context,
                      stored ? std::move(stored->checkpoints) : std::vector<FileCheckpoint>(),
                      stored ? stored->scan : std::nullopt,
                      MatchOptions{.is_once = options.is_once,
                                   .expects_copies = !options.has_no_copies,
                                   .line_format = decoder_.get_line_format(),
                                   .generate_stream_id = generate_random_number});
    reader_.emplace(
        context, options, decoder_, *registry_,
        [this](const auto& block, const auto& checkpoint) { emit_block(block, checkpoint); });
    if (scan_files(std::move(start_policy)) > 0) {
      context.progress.set_awaited_input("new lines in " +
                                         format_count(file_count_.get_value(), "file"));
    } else if (registry_->get_errors().empty()) {
      log::info("no file matches{}: '{}'", options.is_once ? "" : " yet",
                fmt::join(options.globs, "', '"));
      has_no_match_ = true;
    }
    if (positions_file_ && registry_->get_skipped_size() > 0) {
      first_read_time_ = Clock::now() + earlier_run_timeout;
    }
  }

  void follow_files() {
    if (!options_.limits.count) driver_.enable_linger(options_.linger);
    driver_.add_urgent_descriptor(scanner_.get_creation_descriptor());
    driver_.run_event_loop();
    if (driver_.is_input_delayed()) read_lingering_lines();
    driver_.finish_output();
    const PathErrors& errors = registry_->get_errors();
    if (options_.is_once && !errors.empty()) {
      throw FatalError("{} could not be read: {}", format_count(errors.size(), "path"),
                       errors.begin()->second);
    }
    if (options_.is_once && has_no_match_ && context_.is_strict)
      throw FatalError("failing because of --strict: no file matches");
  }

  std::optional<WaitRequest> read_input() override {
    if (Clock::now() >= next_scan_time_) scan_files();
    reader_->poll_files(Clock::now());
    const bool can_read = confirm_first_run();
    if (needs_snapshot_) {
      save_snapshot();
      driver_.restart_checkpoint_timer();
    }
    if (!can_read) return WaitRequest{-1, *first_read_time_};

    const bool has_more = read_files();
    is_done_ = record_writer_.has_reached_max_count() ||
               (options_.is_once && !has_more && next_scan_time_ == never);
    if (is_done_) return std::nullopt;
    if (output_.is_buffer_full()) output_.flush_buffer();
    const int descriptor = options_.is_once ? -1 : scanner_.get_descriptor();
    const Clock::time_point now = Clock::now();
    const Clock::time_point deadline =
        has_more && !output_.is_buffer_full()
            ? WaitRequest::immediately
            : std::min({next_scan_time_, reader_->get_next_poll_time(),
                        now + checkpoint_interval.minimum});
    return WaitRequest{descriptor, deadline, fill_ratio_, now >= linger_resume_time_};
  }

  void handle_readable_input() override {
    FileScanner::Changes changes = scanner_.take_changes();
    if (changes.has_new_copy)
      linger_resume_time_ = std::max(linger_resume_time_, Clock::now() + copy_timeout);
    fill_ratio_ = changes.fill_ratio;
    for (const std::string& path : changes.modified_paths) {
      if (TailedFile* file = registry_->find_file(path)) {
        reader_->prepare_file(*file);
      } else {
        changes.has_new_names |= !is_state_path(path);
      }
    }
    if (changes.has_new_names) schedule_early_scan();
  }

  bool is_done() override { return is_done_; }

  void apply_acks(const Positions& acks) override {
    const auto sink_state = driver_.get_ack_tracker().get_sink_state().connection_state;
    if (sink_state != SinkState::ConnectionState::never_connected) {
      has_unsaved_changes_ |= retirer_.evict_retired_streams();
    }
    if (acks.empty()) return;
    registry_->apply_acks(acks);
    has_new_acks_ = true;
  }

  std::optional<Duration> get_checkpoint_interval() const override {
    const bool is_needed =
        has_new_acks_ || has_unsaved_changes_ || positions_file_->has_unsynced_entries();
    if (!is_needed) return std::nullopt;
    return checkpoint_interval.scale_to_files(scanner_.get_entry_count());
  }

  void save_checkpoint(CheckpointReason reason) override {
    if (reason == CheckpointReason::end_of_output || has_new_acks_ || has_unsaved_changes_ ||
        positions_file_->needs_compaction()) {
      save_snapshot();
    } else {
      positions_file_->sync_journal();
    }
  }

  void prepare_output() override { positions_file_->write_journal(); }

  BacklogReport build_backlog_report() override {
    if (!options_.is_once && !context_.shutdown.is_requested()) scan_files();
    return {.source_id = positions_file_->get_source_id(),
            .lagging_streams = registry_->collect_backlog(),
            .description = "positions file " + positions_file_->get_path().string(),
            .has_other_input = !options_.is_once};
  }

 private:
  // It takes no lock, because the running pipeline may have that.
  void check_state_files() const {
    if (options_.positions) {
      const std::filesystem::path path = *options_.positions;
      check_writable_directory(path.parent_path());
      if (exists(path)) return void(parse_positions(read_file(path, SIZE_MAX), path.native()));
    }
    if (options_.flume_positions) read_flume_positions(*options_.flume_positions);
  }

  std::optional<StoredPositions> open_positions_file() {
    positions_file_.emplace(*options_.positions, scanner_.get_absolute_globs());
    std::optional<StoredPositions> stored = positions_file_->load_positions();
    if (stored) {
      for (const StreamId stream : stored->streams) retirer_.add_stream(stream);
    }
    driver_.enable_acks(*this);
    driver_.get_ack_tracker().listen_as_source(positions_file_->get_source_id());
    checkpoint_age_.reset_age();
    return stored;
  }

  // For a run without a positions file.
  StartPolicy create_start_policy() const {
    StartPolicy policy{.is_at_end = options_.starts_at_end};
    if (policy.is_at_end && positions_file_ && positions_file_->has_earlier_run()) {
      log_missing_positions("its lock file");
      policy.is_at_end = false;
    }
    if (options_.flume_positions) {
      policy.skips_archives = true;
      policy.flume_checkpoints = read_flume_positions(*options_.flume_positions);
    }
    return policy;
  }

  void log_missing_positions(std::string_view evidence) const {
    log::warning(
        "{} is missing, but {} shows an earlier run, so --from end does not apply and records may "
        "be duplicated; to start at the end, use another --positions path",
        positions_file_->get_path().string(), evidence);
  }

  // Undoes --from end if the sink knows this source. Returns false while that is awaited.
  bool confirm_first_run() {
    if (!positions_file_ || registry_->get_skipped_size() == 0) return true;
    if (driver_.get_ack_tracker().is_known_to_sink()) {
      log_missing_positions("the sink's state");
      registry_->rewind_skipped_files();
      reader_->prepare_all_files();
      needs_snapshot_ = true;
    } else if (first_read_time_) {
      if (Clock::now() < *first_read_time_) return false;
      log::info("--from end: this is the first run with {}, so {} of existing lines are skipped",
                positions_file_->get_path().string(),
                format_count(registry_->get_skipped_size(), "byte"));
    }
    first_read_time_.reset();
    return true;
  }

  // Reads the delayed lines at a shutdown. The limits on size and time leave a backlog unread.
  void read_lingering_lines() {
    if (first_read_time_) return;
    const uint64_t max_size = output_.get_total_size() + 2 * Linger::max_round_size;
    const Clock::time_point deadline = Clock::now() + 1s;
    handle_readable_input();
    scan_files();  // finds the files that were created or truncated during the delay
    if (needs_snapshot_) save_snapshot();
    while (reader_->has_work() && output_.get_total_size() < max_size && Clock::now() < deadline)
      reader_->read_next_block();
  }

  // Call it whenever a truncation may have been detected.
  void record_delay() {
    if (driver_.is_input_delayed()) last_delay_time_ = Clock::now();
  }

  // A log that is truncated like this once will be again, so no later line is delayed.
  void report_lingering_loss() {
    const std::optional<std::string>& path = registry_->get_vanished_active_path();
    if (!path || Clock::now() > last_delay_time_ + 1s) return;
    linger_resume_time_ = never;
    log::warning(
        "lines of {} may be lost: it was truncated with no copy while its last lines were delayed "
        "by --linger={}, which is now off; rotate it instead, or give --linger 0",
        *path, format_duration(options_.linger));
  }

  bool is_state_path(const std::string& path) const {
    return positions_file_ && positions_file_->is_state_path(path);
  }

  // Returns the number of matching files.
  size_t scan_files(StartPolicy start_policy = {}) {
    file_stall_.begin_wait(
        fmt::format("the file system of '{}'", fmt::join(options_.globs, "' or '")));
    FileSelection matches = scanner_.scan_files();
    std::erase_if(matches.files,
                  [this](const FoundFile& found) { return is_state_path(found.path); });
    needs_snapshot_ |=
        registry_->update_files(matches.files, std::move(matches.errors), std::move(start_policy));
    record_delay();
    report_lingering_loss();
    reader_->prepare_all_files();
    file_stall_.end_wait();
    file_count_.set_value(registry_->get_files().size());
    last_scan_time_ = Clock::now();
    const Interval interval =
        scanner_.sees_all_changes() ? watched_scan_interval : unwatched_scan_interval;
    next_scan_time_ = options_.is_once
                          ? never
                          : last_scan_time_ + interval.scale_to_files(scanner_.get_entry_count());
    if (registry_->needs_rescan()) schedule_early_scan();
    return matches.files.size();
  }

  void schedule_early_scan() {
    next_scan_time_ =
        last_scan_time_ + early_scan_interval.scale_to_files(scanner_.get_entry_count());
  }

  // Returns whether any file has more to read.
  bool read_files() {
    for (int count = 0;
         count < max_blocks_per_iteration && reader_->has_work() && !output_.is_buffer_full();
         ++count)
      reader_->read_next_block();
    if (reader_->take_scan_request()) {
      record_delay();
      schedule_early_scan();
    }
    has_unsaved_changes_ |= reader_->take_unsaved_change();
    return reader_->has_work();
  }

  void emit_block(const EventBlock& block, const FileCheckpoint& checkpoint) {
    if (block.range && block.range->begin == block.base) retirer_.add_stream(block.stream);
    if (block.range || block.cut)
      positions_file_->append_journal_entry(checkpoint, block.range, block.cut);
    record_writer_.write_block(block, checkpoint,
                               positions_file_ ? &driver_.get_ack_tracker() : nullptr);
  }

  void save_snapshot() {
    needs_snapshot_ = false;
    has_unsaved_changes_ = false;
    if (!positions_file_) return;
    file_stall_.begin_wait("the file system of " + positions_file_->get_path().string());
    positions_file_->save_snapshot(registry_->get_last_scan(), retirer_.get_streams(),
                                   registry_->get_checkpoints());
    file_stall_.end_wait();
    if (std::exchange(has_new_acks_, false)) checkpoint_age_.reset_age();
    if (driver_.is_output_closed()) return;  // the sink may exit before it receives a retirement
    for (const StreamId stream : retirer_.take_unused_streams(registry_->collect_live_streams())) {
      driver_.get_ack_tracker().retire_stream(stream);
    }
  }

  StageContext& context_;
  const TailOptions& options_;
  Gauge& file_count_;
  AgeGauge& checkpoint_age_;
  StallWatch file_stall_{context_.stalls};  // a call blocks while a network mount is down
  EventDecoder decoder_;
  FileScanner scanner_;
  // Before driver_, so that the lock is released only after the ack socket is closed.
  std::optional<PositionsFile> positions_file_;
  SourceDriver driver_;
  Output& output_ = driver_.get_output();
  RecordWriter record_writer_;
  std::optional<FileRegistry> registry_;
  std::optional<FileReader> reader_;
  StreamRetirer retirer_;
  std::optional<Clock::time_point> first_read_time_;  // set while a sink is awaited
  Clock::time_point last_scan_time_;
  Clock::time_point next_scan_time_;
  Clock::time_point last_delay_time_;
  Clock::time_point linger_resume_time_;
  double fill_ratio_ = 0;       // of the last changes
  bool needs_snapshot_ = true;  // no record may be written until it is saved
  bool has_unsaved_changes_ = false;
  bool has_new_acks_ = false;
  bool is_done_ = false;
  bool has_no_match_ = false;  // at the first scan
};

}  // namespace

void run_tailer(StageContext& context, const TailOptions& options) {
  raise_descriptor_limit();
  options.limits.run_until_timeout(context, options.is_once,
                                   [&] { Tailer(context, options).follow_files(); });
}

}  // namespace runnel::dir_tail
