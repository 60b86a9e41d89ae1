// The template language for paths, topics, keys and formats, defined in man/runnel-template.7.md.
//
// Expansion is a single pass, so a record's text is never interpreted as escapes. The text of the
// time escapes is cached until a record's time falls outside the range for which it is valid.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/buffer.hpp"
#include "common/record/record.hpp"
#include "common/time/rounding.hpp"
#include "common/time/zone.hpp"

namespace runnel {

// Where an escape stands in a path. A directory of the form key=value is a partition for Hive.
enum class PathRole { name, partition_value };

struct TemplateOptions {
  std::string zone;  // empty selects the local time zone
  Rounding rounding;
  // Appends a value from a record to `out`. If this is null, values are appended unchanged. It gets
  // an empty partition value only if the whole value of that directory is empty.
  void (*append_value)(std::string_view value, PathRole role, Buffer& out) = nullptr;
};

class Template {
 public:
  struct Expansion {
    std::string_view text;
    // Why an escape has no value, for use as the record's error. Empty if all escapes have one.
    std::string_view error;
  };

  // Throws UsageError for an invalid escape or time zone.
  explicit Template(std::string_view text, const TemplateOptions& options = {});

  // The result is valid until the next call. `epoch_millis` overrides the `timestamp` header.
  Expansion expand_record(const Record& record, std::optional<int64_t> epoch_millis = std::nullopt);

  // Returns the epoch milliseconds of the latest expansion, if the template has a time escape.
  int64_t get_time() const { return time_; }

  // Returns whether the template has an escape for a header, the body or the error.
  bool uses_record_text() const;
  // Returns whether it has an escape for `header_name`, or for the body if that is nullopt.
  bool uses_field(const std::optional<std::string>& header_name) const;

 private:
  // The code compares these by order: the kinds from `header` on take their text from the record.
  enum class Kind { literal, time, millis, now, header, body, error };

  struct Part {
    Kind kind;
    std::string text;  // the output of a literal or a time escape, or else a header name
    char letter = 0;
    std::optional<std::string> fallback;
    std::string missing_error;
    bool is_json = false;
    PathRole path_role = PathRole::name;
    bool ends_directory = false;
  };

  void parse_escape(std::string_view& remaining);
  static Part parse_field(std::string_view content);
  void assign_path_roles();
  bool update_time_escapes(int64_t epoch_millis);
  std::string_view append_field(const Part& part, const Record& record);

  std::vector<Part> parts_;
  TemplateOptions options_;
  std::optional<Zone> zone_;
  bool uses_time_ = false;
  bool depends_only_on_time_ = false;  // all parts are literals or time escapes
  bool is_result_reusable_ = false;
  int64_t time_ = 0;
  int64_t resolution_ = seconds_per_day;
  struct {
    int64_t begin = 0;  // in local time
    int64_t end = 0;
    int64_t offset = 0;
  } cached_range_;
  Buffer result_;
};

}  // namespace runnel
