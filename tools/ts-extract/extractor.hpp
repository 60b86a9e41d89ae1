// Extracts a record's event time in three steps: select its text, parse it, and check that it is
// between --not-before and --not-after.
//
// In this tool, the functions that run for each record are flattened, and the rare paths that they
// call are not inlined. Otherwise GCC exhausts its inlining budget for the translation unit, and
// calls even std::string_view's members.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/record/record.hpp"
#include "tools/ts-extract/epoch.hpp"
#include "tools/ts-extract/event_time.hpp"
#include "tools/ts-extract/json_locators.hpp"
#include "tools/ts-extract/month_translator.hpp"
#include "tools/ts-extract/time_bounds.hpp"
#include "tools/ts-extract/time_format.hpp"

namespace runnel::ts_extract {

// The value of --format that stands for the common formats.
inline constexpr std::string_view auto_format = "auto";

struct ExtractorOptions {
  std::vector<std::string> json_paths;
  std::optional<std::string> regex;
  std::optional<std::string> header;
  std::vector<std::string> formats;
  std::string zone;
  std::optional<std::string> locale;
  EpochUnit unit = EpochUnit::by_magnitude;
  std::optional<std::string> now;
  std::optional<std::string> not_before;
  std::optional<std::string> not_after;

  bool has_locator() const { return !json_paths.empty() || regex || header; }
};

class Extractor {
 public:
  // Throws UsageError for invalid or conflicting `options`.
  explicit Extractor(const ExtractorOptions& options);

  EventTime extract_time(const Record& record);

  // Returns the text that --regex, --header or the first --json that is present selects, or else
  // the body. It is valid until the next call.
  TextResult select_text(const Record& record);

  // Returns `time`, or an error if it is not between --not-before and --not-after.
  EventTime check_time_range(const EventTime& time) const {
    if (!time) return time;
    const std::string_view error = bounds_.find_range_error(time.value, get_current_time());
    return error.empty() ? EventTime{.value = time.value, .trust = time.trust}
                         : EventTime::make_error(error);
  }

  // Returns whether `time` was detected as an integer of ten digits at the start of `body`, which
  // may also be a count or an id.
  bool may_be_leading_count(std::string_view body, const EventTime& time) const;

  // Returns whether `time` was detected after a plain word of `body`, as in "expires [TIME]". The
  // word may be a host name, or the text of a message.
  bool may_be_message_date(std::string_view body, const EventTime& time);

  int64_t get_current_time() const { return timestamp_parser_.get_current_time(); }

 private:
  bool uses_detection() const;
  EventTime extract_from_json_paths(std::string_view body);
  std::optional<EventTime> parse_with_zone_key(std::string_view body, std::string_view text);
  EventTime parse_selected_text(std::string_view text);
  EventTime parse_common_formats(std::string_view text);
  EventTime detect_time(std::string_view body);
  std::optional<EventTime> detect_json_time(std::string_view body);
  EventTime parse_entire_text(std::string_view text, EpochUnit unit,
                              bool needs_time_of_day = false);
  EventTime parse_entire_timestamp(std::string_view text, bool needs_time_of_day);
  std::string_view normalize_text(std::string_view text);
  int64_t parse_time_option(std::string_view flag, const std::string& text);

  bool has_locator_;
  std::vector<JsonPathLocator> path_locators_;
  DefaultKeyLocator default_key_locator_;
  std::optional<Regex> regex_;
  std::optional<std::string> header_;
  std::string absent_error_;                        // for --header or --json
  std::vector<std::optional<TimeFormat>> formats_;  // nullopt is `auto_format`
  TimeFormat iso8601_ = TimeFormat::make_iso8601();
  std::optional<MonthTranslator> month_translator_;
  std::string stripped_text_;
  Zone zone_;
  TimestampParser timestamp_parser_;
  EpochUnit unit_;
  std::optional<int64_t> now_;
  TimeBounds bounds_;
};

}  // namespace runnel::ts_extract
