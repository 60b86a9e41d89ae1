#include "common/stream/record_reader.hpp"

#include <unistd.h>

#include "common/base/text.hpp"
#include "common/record/compact_parser.hpp"
#include "common/stream/mark.hpp"

namespace runnel {
namespace {

size_t get_max_line_size(const ReaderOptions& options) {
  return options.plain_lines ? max_body_size : max_record_size;
}

}  // namespace

void ReaderOptions::add_flags(Command& command) {
  command.add_switch("-R,--raw-input", "Read plain lines as bodies, instead of records",
                     plain_lines);
  text.add_flags(command);
}

RecordReader::RecordReader(StageContext& context, const ReaderOptions& options)
    : context_(context),
      options_(options),
      charset_(options.text.charset, true),
      fragment_reason_(make_fragment_reason(get_max_line_size(options))) {
  if (!options.text.charset.empty() && !options.plain_lines) {
    throw UsageError("--charset requires -R, because records are always UTF-8");
  }
  if (options.text.delimiter != '\n' && !options.plain_lines) {
    throw UsageError("--delimiter requires -R, because records always end in LF");
  }
  if (options_.files.empty()) options_.files.emplace_back("-");
  for (const std::string& path : options_.files) {
    context.progress.total_size += Input::get_regular_file_size(path);
    if (path == "-") {
      context.control.reads_stdin = true;
    } else if (context.is_check_only && ::access(path.c_str(), R_OK) != 0) {
      throw_system_error("cannot open {}", path);
    }
  }
}

bool RecordReader::read_block(const IdleOptions& idle_options) {
  if (!input_state_ || input_state_->input.is_at_end()) {
    std::atomic<size_t>& opened_file_count = context_.progress.opened_file_count;
    if (opened_file_count == options_.files.size()) return false;
    input_state_.emplace(InputState{Input(context_, options_.files[opened_file_count++]),
                                    {get_max_line_size(options_), max_body_size}});
  }
  input_state_->input.read_block(idle_options);
  if (!input_state_->format && !input_state_->input.get_unread_bytes().empty())
    select_line_format();
  block_timestamp_ = std::to_string(get_epoch_millis());
  return true;
}

void RecordReader::select_line_format() {
  InputState& state = *input_state_;
  std::string_view& unread = state.input.get_unread_bytes();
  const LineFormat& format = state.format.emplace(
      LineFormat{options_.text.delimiter, charset_.get_encoding()}.adapt_to_input(unread));
  if (const auto error = format.find_encoding_error(unread); error && options_.plain_lines)
    throw FatalError("cannot read {}: {}", state.input.get_name(), *error);
  state.splitter.set_format(format);
  charset_.set_encoding(format.encoding);
}

Record* RecordReader::parse_next_record() {
  InputState& state = *input_state_;
  if (state.was_compact && !state.splitter.is_inside_line()) {
    std::string_view& unread = state.input.get_unread_bytes();
    const std::string_view window = unread.substr(0, max_record_size);
    if (const size_t size = CompactParser::parse_first_record(window, record_);
        size > 0 && size < window.size()) {
      unread.remove_prefix(size + 1);
      ++state.line_number;
      state.has_seen_cursor |= !record_.get_cursor().empty();
      return &record_;
    }
  }
  return parse_next_line();
}

Record* RecordReader::parse_next_line() {
  input_state_->was_compact = false;
  if (!invalid_line_.empty()) {
    build_invalid_line_record();
    return &record_;
  }
  InputState& state = *input_state_;
  while (auto line = state.splitter.take_next_line(state.input.get_unread_bytes(),
                                                   state.input.is_at_end())) {
    if (++state.line_number == 1) line->text = get_line_format().remove_bom(line->text);
    if (line->text.empty() && !(options_.keeps_empty_lines && options_.plain_lines)) continue;
    if (options_.plain_lines) {
      build_plain_record(*line);
      if (state.line_number == 1) check_delimiter(*line);
    } else if (!line->is_fragment && CompactParser::parse_record(line->text, record_)) {
      state.was_compact = true;
    } else if (line->is_fragment || !CompactParser::parse_spaced_record(line->text, record_)) {
      if (!line->is_fragment && trim_whitespace(line->text).empty()) continue;
      parse_general_record(*line);
    }
    state.has_seen_record = true;
    state.has_seen_cursor |= !record_.get_cursor().empty();
    return &record_;
  }
  return nullptr;
}

// A fragment already has a mark, so the advice is logged.
void RecordReader::check_delimiter(const Line& first_line) {
  if (!first_line.is_unterminated && !first_line.is_fragment) return;
  const auto error = get_line_format().find_delimiter_error(first_line.text);
  if (!error) return;
  if (record_.is_marked()) log::warning("{}: {}", input_state_->input.get_name(), *error);
  mark_record(record_, *error);
}

void RecordReader::build_plain_record(const Line& line) {
  record_.clear();
  record_.add_header(header::timestamp, block_timestamp_);
  charset_.set_body(record_, line, fragment_reason_);
}

void RecordReader::parse_general_record(const Line& line) {
  const std::string_view parse_error =
      line.is_fragment ? "it is too long" : general_parser_.parse_record(line.text, record_);
  if (parse_error.empty()) return;
  // A truncated record can have a terminator, because tools such as grep append one.
  const bool is_truncated =
      line.is_unterminated ||
      (!line.is_fragment && record_prefix.starts_with(line.text.substr(0, record_prefix.size())) &&
       !line.text.ends_with('}'));
  if (is_truncated && input_state_->has_seen_cursor) {
    throw TemporaryError(
        "{} is a truncated record, left by an upstream stage that crashed; the next run replays it",
        describe_location());
  }
  if (!input_state_->has_seen_record) {
    throw FatalError("{} is not a record: {}; use -R to read plain lines (after jq, use jq -c)",
                     describe_location(), parse_error);
  }
  invalid_line_ = line.text;
  invalid_line_reason_ =
      line.is_fragment ? fragment_reason_ : fmt::format("not a record: {}", parse_error);
  build_invalid_line_record();
}

void RecordReader::build_invalid_line_record() {
  build_plain_record({take_fragment(invalid_line_, max_body_size)});
  mark_record(record_, invalid_line_reason_);
}

std::string RecordReader::describe_location() const {
  return fmt::format("line {} of {}", input_state_->line_number, input_state_->input.get_name());
}

}  // namespace runnel
