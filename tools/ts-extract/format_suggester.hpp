// A *miss* is a record in which no plausible time is found. If most records are misses, the options
// are more likely wrong than the records. FormatSuggester logs that once, with options that would
// match. A body may contain secrets, so the warning quotes only its time.
#pragma once

#include <string>

#include "tools/ts-extract/extractor.hpp"

namespace runnel::ts_extract {

struct Suggestion {
  std::string advice;   // empty if there is none
  std::string excerpt;  // the time that `advice` is about; may be empty
};

// Returns advice on how to make ts-extract find the time in `body`, which missed with `options`.
// `selected_text` is what --json, --regex or --header selected, if anything.
Suggestion suggest_options(std::string_view body, const ExtractorOptions& options,
                           std::string_view selected_text = "");

class FormatSuggester {
 public:
  FormatSuggester(const ExtractorOptions& options, Extractor& extractor)
      : options_(options), extractor_(extractor) {}

  void count_record(const Record& record, bool has_missed) {
    if (has_missed) [[unlikely]] {
      record_miss(record);
    }
    // A live pipeline has no end of input, so the check also runs after the first records.
    if (++record_count_ == early_report_count) log_suggestion();
  }

  // Logs the suggestion if over half of the records so far are misses, at most once.
  void log_suggestion();

 private:
  static constexpr uint64_t early_report_count = 1000;

  struct Sample {
    std::string body;
    std::string selected_text;
  };

  void record_miss(const Record& record);

  const ExtractorOptions& options_;
  Extractor& extractor_;
  uint64_t record_count_ = 0;
  uint64_t miss_count_ = 0;
  std::vector<Sample> samples_;
  bool has_logged_ = false;
};

}  // namespace runnel::ts_extract
