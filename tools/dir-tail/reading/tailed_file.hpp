// Reads one log from the file that currently has its content. No bytes are buffered between two
// reads: each starts at the end of the last event and verifies the fingerprint afterwards, so that
// it emits no bytes of a file that was truncated and rewritten.
//
// A method that reads the file throws SystemError on an I/O error, and loses no position.
#pragma once

#include <memory>
#include <utility>

#include "common/base/clock.hpp"
#include "tools/dir-tail/bytes/archive_file.hpp"
#include "tools/dir-tail/bytes/cached_range.hpp"
#include "tools/dir-tail/checkpoint/file_checkpoint.hpp"
#include "tools/dir-tail/decoding/event_decoder.hpp"
#include "tools/dir-tail/reading/ack_queue.hpp"

namespace runnel::dir_tail {

struct ReadOptions {
  EventDecoder& decoder;
  bool expects_acks;              // otherwise a block counts as delivered at once, and has no range
  bool awaits_nul_bytes = false;  // gives a run of NULs time to become text, as it may on NFS
};

// The result of one read. `range` and `cut` must be stored before the events are emitted.
struct EventBlock {
  Buffer buffer;
  Buffer cache;
  std::vector<Event> events;  // none is empty; their offsets are from `base`
  uint64_t base = 0;
  StreamId stream = 0;
  std::optional<EmittedRange> range;  // unset in a replay
  std::optional<uint64_t> cut;
};

class TailedFile {
 public:
  // Starts at checkpoint.acked_position, without an open file. `stream` is for the bytes that no
  // earlier run has emitted, and must be unused.
  TailedFile(FileCheckpoint checkpoint, StreamId stream, Clock::time_point now);

  const FileCheckpoint& get_checkpoint() const { return checkpoint_; }
  StreamId get_stream() const { return stream_; }
  // Only before the first read.
  void set_stream(StreamId stream) { stream_ = stream; }
  bool is_open() const { return file_ != nullptr; }
  ByteSource& get_file() const { return *file_; }
  // Returns null unless the file is open and compressed.
  ArchiveFile* get_archive() const { return file_ ? file_->get_archive() : nullptr; }

  // Returns a cached read_prefix(), so that thousands of files can be compared without I/O.
  std::string_view get_prefix() const { return prefix_; }

  // Returns whether the file is open and still has the content that was read.
  bool is_intact() const { return file_ && is_intact(*file_, *file_); }
  // Like is_intact(), but also records the size of an intact file. `info` is from before the call.
  bool verify_file(const FileInfo& info);
  // While a scan finds a file with this status, it need not be verified or prepared again.
  const std::optional<FileInfo>& get_settled_info() const { return settled_info_; }
  void set_settled_info(std::optional<FileInfo> info) { settled_info_ = info; }

  // Continues in `file`, which has the content that was read. `checkpoint` is this file's, with its
  // path and fingerprint updated to describe `file`.
  void switch_file(FileCheckpoint checkpoint, std::unique_ptr<ByteSource> file,
                   Clock::time_point now);
  // Continues in `file`, of which only the bytes before `matching_end` are those that were read.
  // `stream` must be unused.
  void switch_to_truncated_file(const std::string& path, std::unique_ptr<ByteSource> file,
                                uint64_t matching_end, LineFormat format, StreamId stream,
                                Clock::time_point now);
  // Reads again from `offset`, which must be the start of a line. `stream` must be unused.
  void rewind_to_offset(uint64_t offset, StreamId stream);
  // Returns whether events were emitted from the untrusted bytes of a corrupt archive.
  bool has_untrusted_events() const {
    return checkpoint_.has_modification_time() && offset_ > checkpoint_.get_trusted_end();
  }
  // Like switch_file(), but reads the untrusted events again from `file`. `stream` must be unused.
  void switch_to_repaired_file(FileCheckpoint checkpoint, std::unique_ptr<ByteSource> file,
                               StreamId stream, Clock::time_point now);
  void close_file(FileState state, int64_t epoch_seconds);

  void record_rename(const std::string& path, Clock::time_point now);
  void set_log_path(const std::string& path) { checkpoint_.set_log_path(path); }
  // Records whether the file matches a glob. Ceasing to match counts as a rename.
  void record_match(bool is_matched, Clock::time_point now);
  bool is_matched() const { return is_matched_; }
  bool was_renamed() const { return was_renamed_; }
  // Returns whether it is the file that its log is written to, as far as its name shows.
  bool is_current() const;
  // Returns whether it has grown well after it was found under its name.
  bool is_still_growing() const { return changed_at_ > named_at_ + std::chrono::seconds(5); }
  void restart_idle_time(Clock::time_point now) { changed_at_ = now; }
  // Returns the time since the last modification or rename was detected.
  Duration get_idle_time(Clock::time_point now) const {
    return std::chrono::floor<Duration>(now - changed_at_);
  }

  // Checks the file for growth and decides on cuts: an unterminated last line is cut after
  // `idle_timeout` without growth.
  void prepare_read(Duration idle_timeout, Clock::time_point now);
  bool has_work() const { return has_work_; }
  // Returns when prepare_read() will cut an event that awaits its next line, or `never`.
  Clock::time_point get_cut_deadline() const;
  // Returns whether the unread bytes, once there is no work, end in the middle of a line.
  bool ends_inside_line() const {
    return offset_ < size_ && (lines_end_ < size_ || has_partial_line_);
  }
  // Makes the bytes that prepare_read() has seen end with an event.
  void cut_at_end() { add_cut(size_); }

  // Reads about one block. Returns false, and no events, if the file is not intact.
  bool read_block(const ReadOptions& options, EventBlock& block);

  // Returns advice, at most once, if the start of the file shows another delimiter.
  std::optional<std::string_view> take_delimiter_error(LineFormat format);

  void apply_acks(const Positions& acks);
  const std::vector<AckQueue::Entry>& get_pending_acks() const { return acks_.get_entries(); }

  uint64_t get_offset() const { return offset_; }
  // Returns the number of bytes that the file is known to have had, and this run has not emitted.
  uint64_t get_unread_size() const {
    return checkpoint_.known_size - std::min(offset_, checkpoint_.known_size);
  }
  // Records that the bytes after `size` are gone. Those that are unread count as lost.
  void record_truncation(uint64_t size);
  uint64_t take_lost_size() { return std::exchange(lost_size_, 0); }
  // Returns whether the checkpoint has a change that the journal lacks and that is worth saving.
  bool take_unsaved_change() { return std::exchange(has_unsaved_change_, false); }

 private:
  struct Replay {
    StreamId stream;
    uint64_t end;
  };

  void record_size(uint64_t size, ModificationTime modification_time);
  bool is_intact(const ByteReader& tail_reader, const ByteReader& head_reader) const;
  void extend_head(const ByteReader& reader, uint64_t size);
  CachedRange cache_recent_bytes(Buffer& storage) const;
  void add_cut(uint64_t offset);
  std::optional<Replay> find_replay();
  void prepare_archive(ArchiveFile& archive);
  bool read_events(const ReadOptions& options, EventBlock& block);
  std::string_view withhold_nul_bytes(std::string_view bytes);
  uint64_t limit_to_replay(std::optional<Replay>& replay, std::vector<Event>& events) const;
  uint64_t mark_untrusted_events(std::vector<Event>& events, bool has_unterminated_line) const;
  void record_event_groups(const EventBlock& block);
  bool discard_block(EventBlock& block);
  void record_block(std::string_view bytes, uint64_t trusted_end, bool is_replay, bool expects_acks,
                    EventBlock& block);

  FileCheckpoint checkpoint_;
  StreamId stream_;
  std::unique_ptr<ByteSource> file_;
  std::string prefix_;
  AckQueue acks_;
  uint64_t offset_;         // the end of the last event
  uint64_t lines_end_ = 0;  // the end of the last complete line that was read
  uint64_t size_ = 0;       // as of prepare_read(); read_block() does not read past it
  ModificationTime modification_time_;
  std::optional<FileInfo> settled_info_;
  Clock::time_point changed_at_;
  Clock::time_point named_at_;
  Clock::time_point nul_deadline_ = never;  // set while a run of NULs is withheld
  uint64_t accepted_nul_end_ = 0;           // the NULs before it are not withheld
  std::string_view continued_mark_;         // of the last event, if the next one is its remainder
  EmittedRange verified_range_;             // the last one that matched `file_`
  uint64_t lost_size_ = 0;
  size_t read_size_ = 0;
  bool has_counted_loss_ = false;  // then a range that does not match is not another loss
  bool has_unsaved_change_ = false;
  bool has_work_ = false;
  bool has_reported_delimiter_ = false;
  bool has_partial_line_ = false;  // of a container, before `lines_end_`
  bool is_matched_ = true;
  bool was_renamed_ = false;
};

}  // namespace runnel::dir_tail
