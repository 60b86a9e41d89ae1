#include "tools/dir-tail/checkpoint/positions_format.hpp"

#include <fmt/compile.h>

#include <algorithm>

#include "common/base/checksum.hpp"
#include "common/base/text.hpp"
#include "common/delivery/state_file.hpp"

namespace runnel::dir_tail {
namespace {

constexpr std::string_view version_1_line = "runnel-positions 1";
constexpr std::string_view version_2_line = "runnel-positions 2";
constexpr std::string_view version_3_line = "runnel-positions 3";

RangeChecksum parse_range_checksum(StateLine& line) {
  const RangeChecksum range{line.read_number(), line.read_number(), line.read_number(16)};
  if (range.size > Fingerprint::sample_size) {
    line.throw_parse_error(fmt::format("a checksum size of at most {}", Fingerprint::sample_size));
  }
  return range;
}

// Parses the words that end a "file" line in both versions.
void parse_file_content(StateLine& line, FileCheckpoint& checkpoint) {
  checkpoint.final_size = line.read_number();
  checkpoint.fingerprint.head = parse_range_checksum(line);
  checkpoint.fingerprint.tail = parse_range_checksum(line);
  checkpoint.path = line.read_escaped_text();
}

FileCheckpoint parse_version_1_file(StateLine& line) {
  const StreamId stream = line.read_number(16);
  FileCheckpoint checkpoint{.inode = line.read_number(), .acked_position = line.read_number()};
  parse_file_content(line, checkpoint);
  const Fingerprint& fingerprint = checkpoint.fingerprint;
  if (checkpoint.acked_position > std::max(fingerprint.head.offset, fingerprint.tail.get_end())) {
    line.throw_parse_error("an acknowledged offset within the bytes that were read");
  }
  checkpoint.known_size = checkpoint.final_size > 0 ? checkpoint.final_size : fingerprint.get_end();
  checkpoint.ranges = {{stream, checkpoint.acked_position, EmittedRange::unknown_end}};
  return checkpoint;
}

StoredPositions parse_version_1(std::string_view contents, std::string_view file_name) {
  StoredPositions stored;
  for (StateLine& line : parse_state_file(contents, version_1_line, file_name)) {
    const std::string_view keyword = line.read_word();
    if (keyword == "file") {
      stored.checkpoints.push_back(parse_version_1_file(line));
      stored.streams.insert(stored.checkpoints.back().ranges.front().stream);
    } else if (keyword == "cut" && !stored.checkpoints.empty()) {
      stored.checkpoints.back().cuts.insert(line.read_number());
    } else {
      line.throw_parse_error(R"("file", or "cut" after a file)");
    }
  }
  return stored;
}

// Parses the versions from 2 on.
class PositionsParser {
 public:
  explicit PositionsParser(std::string_view file_name) : file_name_(file_name) {}

  StoredPositions parse_contents(std::string_view contents) {
    const std::vector<std::string_view> lines = split_text(contents, '\n');
    if (lines.front() != version_2_line && lines.front() != version_3_line) {
      StateLine(lines.front(), file_name_, 1)
          .throw_parse_error(fmt::format("\"{}\"", version_3_line));
    }
    // The last element is not terminated: it is empty, or the torn end of the journal.
    for (size_t index = 1; index + 1 < lines.size(); ++index) {
      if (const auto text = verify_line(lines[index])) {
        parse_line(StateLine(*text, file_name_, index + 1));
      } else if (is_in_journal_) {
        stored_.damaged_line_number = index + 1;
        break;
      } else {
        StateLine(lines[index], file_name_, index + 1)
            .throw_parse_error("a line that matches its checksum");
      }
    }
    if (!is_in_journal_) {
      StateLine(lines.back(), file_name_, lines.size()).throw_parse_error("a line \"end\"");
    }
    return std::move(stored_);
  }

 private:
  // Returns `line` without its checksum, or nullopt if that does not match.
  std::optional<std::string_view> verify_line(std::string_view line) {
    const size_t separator = line.rfind(' ');
    const std::string_view text = line.substr(0, separator);
    line_checksum_ = compute_checksum(text, line_checksum_);
    const bool is_intact =
        parse_integer<uint64_t>(line.substr(separator + 1), 16) == line_checksum_;
    return is_intact ? std::optional(text) : std::nullopt;
  }

  void parse_line(StateLine line) {
    const std::string_view keyword = line.read_word();
    if (keyword == "source") {
      stored_.source_id = line.read_number(16);
    } else if (keyword == "scanned") {
      stored_.scan = ScanCheckpoint{
          {static_cast<int64_t>(line.read_number()), static_cast<int64_t>(line.read_number())}};
    } else if (keyword == "unread" && stored_.scan) {
      const uint64_t inode = line.read_number();
      stored_.scan->unread_logs[line.read_escaped_text()] = inode;
    } else if (keyword == "rotating" && stored_.scan) {
      stored_.scan->rotating_logs.insert(line.read_escaped_text());
    } else if (keyword == "streams") {
      for (uint64_t count = line.read_number(); count > 0; --count) {
        stored_.streams.insert(line.read_number(16));
      }
    } else if (keyword == "file") {
      file_index_ = stored_.checkpoints.size();
      stored_.checkpoints.push_back(parse_file(line));
    } else if (keyword == "log") {
      get_selected_file(line).log_path = line.read_escaped_text();
    } else if (keyword == "archive") {
      get_selected_file(line).compressed_size = line.read_number();
    } else if (keyword == "anchors") {
      for (RangeChecksum& anchor : get_selected_file(line).fingerprint.anchors) {
        anchor = parse_range_checksum(line);
      }
    } else if (keyword == "range") {
      parse_range(line);
    } else if (keyword == "cut") {
      get_selected_file(line).cuts.insert(line.read_number());
    } else if (keyword == "select") {
      file_index_ = line.read_number();
    } else if (keyword == "end") {
      is_in_journal_ = true;
    } else {
      line.throw_parse_error();
    }
  }

  static FileCheckpoint parse_file(StateLine& line) {
    const uint64_t state = line.read_number();
    if (state > static_cast<uint64_t>(FileState::deleted)) line.throw_parse_error("a file state");
    const auto read_signed_number = [&] { return static_cast<int64_t>(line.read_number()); };
    FileCheckpoint checkpoint{.state = static_cast<FileState>(state),
                              .closed_epoch_seconds = read_signed_number(),
                              .device = line.read_number(),
                              .inode = line.read_number(),
                              .birth_time = line.read_number(),
                              .acked_position = line.read_number(),
                              .known_size = line.read_number(),
                              .modification_time = {read_signed_number(), read_signed_number()}};
    parse_file_content(line, checkpoint);
    return checkpoint;
  }

  void parse_range(StateLine& line) {
    FileCheckpoint& checkpoint = get_selected_file(line);
    const EmittedRange range{line.read_number(16), line.read_number(), line.read_number(),
                             line.read_number(16)};
    checkpoint.add_range(range);
    if (is_in_journal_) checkpoint.known_size = std::max(checkpoint.known_size, range.end);
    stored_.streams.insert(range.stream);
  }

  FileCheckpoint& get_selected_file(const StateLine& line) {
    if (file_index_ >= stored_.checkpoints.size()) line.throw_parse_error("a preceding file");
    return stored_.checkpoints[file_index_];
  }

  std::string_view file_name_;
  StoredPositions stored_;
  uint64_t line_checksum_ = 0;
  uint64_t file_index_ = 0;
  bool is_in_journal_ = false;
};

}  // namespace

StoredPositions parse_positions(std::string_view contents, std::string_view file_name) {
  const bool is_version_1 = contents.substr(0, contents.find('\n')) == version_1_line;
  return is_version_1 ? parse_version_1(contents, file_name)
                      : PositionsParser(file_name).parse_contents(contents);
}

template <class Format, class... Args>
void PositionsFormatter::append_text(const Format& format, const Args&... args) {
  fmt::format_to(std::back_inserter(text_), format, args...);
}

void PositionsFormatter::finish_line() {
  line_checksum_ = compute_checksum(std::string_view(text_).substr(line_start_), line_checksum_);
  append_text(FMT_COMPILE(" {:016x}\n"), line_checksum_);
  line_start_ = text_.size();
}

std::string_view PositionsFormatter::format_snapshot(
    uint64_t source_id, const ScanCheckpoint& scan, const std::set<StreamId>& streams,
    std::span<const FileCheckpoint* const> checkpoints) {
  text_ = fmt::format("{}\n", version_3_line);
  line_start_ = text_.size();
  line_checksum_ = 0;
  append_text(FMT_COMPILE("source {:016x}"), source_id);
  finish_line();
  append_text(FMT_COMPILE("scanned {} {}"), static_cast<uint64_t>(scan.time.epoch_seconds),
              scan.time.nanoseconds);
  finish_line();
  for (const auto& [path, inode] : scan.unread_logs) {
    append_text(FMT_COMPILE("unread {} {}"), inode, escape_state_text(path));
    finish_line();
  }
  for (const std::string& path : scan.rotating_logs) {
    append_text(FMT_COMPILE("rotating {}"), escape_state_text(path));
    finish_line();
  }
  append_text(FMT_COMPILE("streams {}"), streams.size());
  for (const StreamId stream : streams) append_text(FMT_COMPILE(" {:016x}"), stream);
  finish_line();
  for (const FileCheckpoint* checkpoint : checkpoints) append_checkpoint(*checkpoint);
  append_text(FMT_COMPILE("end"));
  finish_line();
  return text_;
}

std::string_view PositionsFormatter::format_journal_entry(size_t file_index,
                                                          const std::optional<EmittedRange>& range,
                                                          std::optional<uint64_t> cut) {
  text_.clear();
  line_start_ = 0;
  append_text(FMT_COMPILE("select {}"), file_index);
  finish_line();
  if (range) append_range_line(*range);
  if (cut) append_cut_line(*cut);
  return text_;
}

void PositionsFormatter::append_checkpoint(const FileCheckpoint& checkpoint) {
  const Fingerprint& fingerprint = checkpoint.fingerprint;
  append_text(FMT_COMPILE("file {} {} {} {} {} {} {} {} {} {}"), static_cast<int>(checkpoint.state),
              static_cast<uint64_t>(checkpoint.closed_epoch_seconds), checkpoint.device,
              checkpoint.inode, checkpoint.birth_time, checkpoint.acked_position,
              checkpoint.known_size,
              static_cast<uint64_t>(checkpoint.modification_time.epoch_seconds),
              checkpoint.modification_time.nanoseconds, checkpoint.final_size);
  append_range_checksum(fingerprint.head);
  append_range_checksum(fingerprint.tail);
  append_text(FMT_COMPILE(" {}"), escape_state_text(checkpoint.path));
  finish_line();
  if (!checkpoint.log_path.empty()) {
    append_text(FMT_COMPILE("log {}"), escape_state_text(checkpoint.log_path));
    finish_line();
  }
  if (checkpoint.compressed_size > 0) {
    append_text(FMT_COMPILE("archive {}"), checkpoint.compressed_size);
    finish_line();
  }
  if (fingerprint.anchors != Fingerprint::Anchors()) {
    append_text(FMT_COMPILE("anchors"));
    for (const RangeChecksum& anchor : fingerprint.anchors) append_range_checksum(anchor);
    finish_line();
  }
  for (const EmittedRange& range : checkpoint.ranges) append_range_line(range);
  // A cut that was not emitted has no checksum that would prove it right for a later run.
  const uint64_t emitted_end =
      checkpoint.ranges.empty() ? checkpoint.acked_position : checkpoint.ranges.back().end;
  for (const uint64_t cut : checkpoint.cuts) {
    if (cut <= emitted_end) append_cut_line(cut);
  }
}

void PositionsFormatter::append_range_checksum(const RangeChecksum& range) {
  append_text(FMT_COMPILE(" {} {} {:x}"), range.offset, range.size, range.checksum);
}

void PositionsFormatter::append_range_line(const EmittedRange& range) {
  append_text(FMT_COMPILE("range {:016x} {} {} {:x}"), range.stream, range.begin, range.end,
              range.checksum);
  finish_line();
}

void PositionsFormatter::append_cut_line(uint64_t offset) {
  append_text(FMT_COMPILE("cut {}"), offset);
  finish_line();
}

}  // namespace runnel::dir_tail
