// Reads records from stdin or from files, one block at a time:
//
//   while (reader.read_block(idle_options)) {
//     while (Record* record = reader.read_next_record()) ...
//   }
//
// The input format is never detected from the content: it is records, or plain lines with -R. So a
// log line cannot forge headers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/cli/command.hpp"
#include "common/process/stage_context.hpp"
#include "common/record/general_parser.hpp"
#include "common/record/record.hpp"
#include "common/stream/input.hpp"
#include "common/stream/line_splitter.hpp"
#include "common/stream/text_options.hpp"

namespace runnel {

struct ReaderOptions {
  bool plain_lines = false;
  TextOptions text;
  bool keeps_empty_lines = false;  // with `plain_lines`
  std::vector<std::string> files;  // empty means stdin

  void add_flags(Command& command);
};

class RecordReader {
 public:
  RecordReader(StageContext& context, const ReaderOptions& options);

  // Call it first, and whenever read_next_record() has returned null. Returns false after the end
  // of the last file.
  bool read_block(const IdleOptions& idle_options);

  // Returns the next record of the current block, or null. It is valid until the next call.
  Record* read_next_record() {
    Record* const record = parse_next_record();
    if (record == nullptr) return nullptr;
    context_.counters.count_received();
    context_.control.taps.offer_record(TapSide::input, *record);
    return record;
  }

  // Returns the size of the input that read_next_record() has not consumed yet.
  size_t get_unread_size() {
    return input_state_ ? input_state_->input.get_unread_bytes().size() : 0;
  }

  // Returns the location of the latest record, such as "line 7 of stdin".
  std::string describe_location() const;

 private:
  struct InputState {
    Input input;
    LineSplitter splitter;
    std::optional<LineFormat> format;  // unset until the first bytes have arrived
    uint64_t line_number = 0;
    bool has_seen_record = false;
    bool has_seen_cursor = false;
    bool was_compact = false;  // the latest line was in compact form, so the next probably is too
  };

  void select_line_format();
  Record* parse_next_record();
  Record* parse_next_line();
  LineFormat get_line_format() const { return input_state_->format.value_or(LineFormat()); }
  void check_delimiter(const Line& first_line);
  void build_plain_record(const Line& line);
  void parse_general_record(const Line& line);
  void build_invalid_line_record();

  StageContext& context_;
  ReaderOptions options_;
  CharsetConverter charset_;
  std::string fragment_reason_;
  std::optional<InputState> input_state_;
  std::string block_timestamp_;
  // The remainder of a line that is not a record and is too long for one body.
  std::string_view invalid_line_;
  std::string invalid_line_reason_;
  GeneralParser general_parser_;
  Record record_;
};

}  // namespace runnel
