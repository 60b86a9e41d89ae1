#include "tools/ts-extract/keyed_timestamp.hpp"

#include <string>
#include <utility>

#include "common/time/timestamp_tokens.hpp"
#include "tools/ts-extract/logger_prefix.hpp"
#include "tools/ts-extract/stated_context.hpp"
#include "tools/ts-extract/time_keys.hpp"
#include "tools/ts-extract/time_selector.hpp"

namespace runnel::ts_extract {
namespace {

// Returns the value at the start of `text`: up to its closing quote, or else up to a delimiter.
std::string_view get_pair_value(std::string_view text) {
  if (!consume_prefix(text, "\"") && !consume_prefix(text, "'"))
    return take_prefix_while(text, SIZE_MAX,
                             [](char c) { return c != ' ' && c != '\t' && c != ',' && c != ';'; });
  const char quote = *(text.begin() - 1);
  size_t size = 0;
  while (size < text.size() && text[size] != quote) size += text[size] == '\\' ? 2 : 1;
  return text.substr(0, size);
}

class PairScanner {
 public:
  PairScanner(std::string_view line, TimestampParser& timestamp_parser, EpochUnit unit)
      : line_(line), timestamp_parser_(timestamp_parser), unit_(unit) {}

  std::optional<EventTime> find_time() {
    for (size_t offset = line_.find('='); offset != std::string_view::npos;
         offset = line_.find('=', offset)) {
      const bool has_candidate = selector_.get_result().has_value();
      if (has_candidate ? follows_plain_word(offset) : offset >= max_prefix_size) break;
      ++offset;
      scan_pair(line_.substr(0, offset), line_.substr(offset));
      if (selector_.is_decided()) break;
      if (line_.substr(offset).starts_with('"'))
        offset += get_pair_value(line_.substr(offset)).size();
    }
    const auto& time = selector_.get_result();
    if (zone_.empty() || !time || !*time || time->trust == TimeTrust::offset) return time;
    return parse_in_stated_zone(selected_text_, zone_, timestamp_parser_);
  }

 private:
  // Returns whether a plain word precedes the key whose '=' is at `offset`.
  bool follows_plain_word(size_t offset) const {
    const size_t space = line_.find_last_of(" =", offset - 1);
    if (space == std::string_view::npos || line_[space] != ' ') return false;
    const std::string_view before = line_.substr(0, space);
    const std::string_view word = before.substr(before.rfind(' ') + 1);
    return word.size() > 1 && word != "AM" && word != "PM" && is_plain_word(word);
  }

  // `prefix` ends with the '=' of the pair, and `remaining` starts with its value.
  void scan_pair(std::string_view prefix, std::string_view remaining) {
    const bool is_first = !selector_.get_result();
    if (is_first && consume_prefix(remaining, "audit(")) {
      add_epoch(get_time_key_rank("timestamp"), remaining);
      return;
    }
    const std::string_view key = get_trailing_key(prefix);
    const size_t rank = get_time_key_rank(key);
    const bool follows_time = std::exchange(follows_time_, false);
    if (rank == no_time_key) {
      // A zone's name far from the time may be a user's setting. Firewalls write an offset there.
      const std::string_view zone =
          is_zone_key(key) ? get_pair_value(remaining.substr(0, max_prefix_size)) : "";
      if (!zone.empty() && (is_first || follows_time || starts_with_signed_number(zone)))
        zone_ = zone;
      return;
    }
    follows_time_ = true;
    if (is_first && !is_logger_prefix(prefix)) return;
    if (!consume_prefix(remaining, "\"")) consume_prefix(remaining, "'");
    if (add_epoch(rank, remaining) || add_timestamp(rank, remaining) || time_keys[rank] != "date")
      return;
    // Firewalls write the time of day under the next key.
    const std::string_view date = take_prefix_while(remaining, 10, [](char c) { return c != ' '; });
    consume_prefix(remaining, "\"");
    if (consume_prefix(remaining, " time="))
      add_timestamp(rank, std::string(date).append(" ").append(get_pair_value(remaining)));
  }

  bool add_epoch(size_t rank, std::string_view text) {
    const std::string_view word = take_epoch_word(text);
    const auto millis = word.empty() ? std::nullopt : parse_epoch(word, unit_);
    if (millis) {
      selector_.add_candidate(rank, {*millis},
                              unit_ == EpochUnit::by_magnitude && is_short_integer(word));
    }
    return millis.has_value();
  }

  bool add_timestamp(size_t rank, std::string_view text) {
    const auto result = timestamp_parser_.parse_timestamp(text, TimestampStyle::log);
    if (result.text.empty()) return false;
    selector_.add_candidate(rank, EventTime::from_result(result), false);
    if (result.trust != TimeTrust::offset &&
        selector_.get_result().value_or(EventTime()).value == result.time.value)
      selected_text_ = result.text;
    return true;
  }

  std::string_view line_;
  TimestampParser& timestamp_parser_;
  EpochUnit unit_;
  TimeSelector selector_;
  std::string selected_text_;  // of the selected time, unless that has an offset
  std::string_view zone_;
  bool follows_time_ = false;  // the previous pair has a time key
};

}  // namespace

[[gnu::noinline, gnu::flatten]] std::optional<EventTime> find_keyed_timestamp(
    std::string_view line, TimestampParser& timestamp_parser, EpochUnit unit) {
  return PairScanner(line, timestamp_parser, unit).find_time();
}

}  // namespace runnel::ts_extract
