#include "tools/dir-tail/file_reader.hpp"

#include "common/base/text.hpp"
#include "common/log/log.hpp"

namespace runnel::dir_tail {
namespace {

constexpr Duration file_poll_interval = std::chrono::seconds(1);

// NULs are part of the text in the other formats.
bool can_detect_nul_runs(LineFormat format) {
  return format.delimiter != '\0' && format.get_unit_size() == 1;
}

}  // namespace

FileReader::FileReader(StageContext& context, const TailOptions& options, EventDecoder& decoder,
                       FileRegistry& registry, BlockHandler handle_block)
    : options_(options),
      read_options_{decoder, options.positions.has_value(),
                    !options.is_once && can_detect_nul_runs(decoder.get_line_format())},
      registry_(registry),
      handle_block_(std::move(handle_block)),
      stall_(context.stalls) {}

void FileReader::prepare_all_files() {
  scheduler_.remove_all_files();
  polled_files_.clear();
  for (TailedFile& file : registry_.get_files()) {
    if (!file.get_settled_info() || file.has_work() || file.get_unread_size() > 0)
      prepare_file(file);
    schedule_poll(file);
  }
}

void FileReader::prepare_file(TailedFile& file) {
  Duration idle_timeout = options_.end_after.value_or(Duration::max());
  if (file.was_renamed()) idle_timeout = std::min(idle_timeout, partial_line_timeout);
  try {
    file.prepare_read(idle_timeout, Clock::now());
  } catch (const SystemError& error) {
    suspend_file(file, error);
  }
  has_unsaved_change_ |= file.take_unsaved_change();
  scheduler_.add_file(file);
}

// inotify reports only changes under a matching name, so not those behind a link.
void FileReader::schedule_poll(TailedFile& file) {
  if (options_.is_once) return;
  const bool is_link =
      file.get_checkpoint().get_log_path() != file.get_checkpoint().path && file.is_current();
  if (file.is_matched() && !is_link && file.get_unread_size() == 0) return;
  polled_files_.insert(&file);
  next_poll_time_ =
      std::min({next_poll_time_, file.get_cut_deadline(), Clock::now() + file_poll_interval});
}

void FileReader::poll_files(Clock::time_point now) {
  if (now < next_poll_time_) return;
  next_poll_time_ = never;
  for (TailedFile* file : std::exchange(polled_files_, {})) {
    if (!file->is_open()) continue;
    prepare_file(*file);
    schedule_poll(*file);
  }
}

void FileReader::read_next_block() {
  scheduler_.run_turn([this](TailedFile& file) { read_block(file); });
}

void FileReader::read_block(TailedFile& file) {
  const FileCheckpoint& checkpoint = file.get_checkpoint();
  const bool is_first_block = file.get_offset() == 0;
  bool is_valid = false;
  stall_.begin_wait(stall_description_.assign("the file system of ").append(checkpoint.path));
  try {
    is_valid = file.read_block(read_options_, block_);
    needs_scan_ |= !is_valid;
    if (is_valid && !file.has_work()) finish_file(file);
  } catch (const SystemError& error) {
    suspend_file(file, error);
  }
  stall_.end_wait();
  if (is_first_block) {
    if (const auto error = file.take_delimiter_error(read_options_.decoder.get_line_format()))
      log::write_rate_limited("delimiter", "{}: {}", checkpoint.path, *error);
  }
  if (const uint64_t size = file.take_lost_size(); size > 0)
    registry_.report_loss(checkpoint.path, size);
  has_unsaved_change_ |= file.take_unsaved_change();
  registry_.track_acks(file);
  if (is_valid) handle_block_(block_, checkpoint);
  if (!file.has_work()) schedule_poll(file);
}

// Called when `file` has no more complete events.
void FileReader::finish_file(TailedFile& file) {
  if (file.get_archive() != nullptr) {
    registry_.check_archive(file);
  } else if (!options_.is_once) {
    return;
  } else if (file.ends_inside_line() && may_be_written(file)) {
    log::info(
        "{} may still be being written, so the next run reads its last {}, which lack a line end; "
        "--end-after 0s reads them now",
        file.get_checkpoint().path, format_count(file.get_unread_size(), "byte"));
  } else {
    file.cut_at_end();
  }
}

// Without a positions file there is no next run, and with --no-copies the files are complete.
bool FileReader::may_be_written(const TailedFile& file) const {
  if (!options_.positions || options_.has_no_copies) return false;
  const ModificationTime time = file.get_checkpoint().modification_time;
  const Duration age(get_epoch_millis() - time.epoch_seconds * 1000 - time.nanoseconds / 1'000'000);
  if (options_.end_after) return std::chrono::abs(age) < *options_.end_after;
  const WriterState writer_state = file.get_file().get_writer_state();
  if (!file.is_current() && writer_state == WriterState::absent) return false;
  return writer_state == WriterState::present || std::chrono::abs(age) < partial_line_timeout;
}

void FileReader::suspend_file(TailedFile& file, const SystemError& error) {
  registry_.suspend_file(file, error);
  needs_scan_ |= is_moved_file_error(error);
}

}  // namespace runnel::dir_tail
