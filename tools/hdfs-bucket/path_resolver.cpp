#include "tools/hdfs-bucket/path_resolver.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/stream/mark.hpp"
#include "common/time/calendar.hpp"

namespace runnel::hdfs_bucket {
namespace {

constexpr size_t max_name_size = 255;
// HDFS and Linux allow longer paths. The difference is reserved for the root.
constexpr size_t max_stem_size = 2000;
constexpr size_t max_unique_id_size = 48;

bool is_safe_in_name(char c, bool is_first) {
  return is_letter(c) || is_digit(c) || c == '-' || c == '=' ||
         (!is_first && (c == '.' || c == '_'));
}

// Hive and Spark escape exactly the others, so they find a partition's directory by its value.
bool is_safe_in_partition(char c) {
  return c >= ' ' && std::string_view("\"#%'*/:=?\\\x7F{[]^").find(c) == std::string_view::npos;
}

bool is_within_length_limits(std::string_view stem, std::string_view suffix) {
  const size_t trailer_size = max_unique_id_size + suffix.size();
  if (stem.size() + trailer_size <= max_name_size) return true;
  const auto names = split_text(stem, '/');
  return stem.size() <= max_stem_size && names.back().size() + trailer_size <= max_name_size &&
         std::ranges::all_of(names, [](auto name) { return name.size() <= max_name_size; });
}

// Rejects a template that gives an invalid path for every record.
void validate_sample_path(std::string_view stem, std::string_view suffix, bool allows_colons) {
  if (!allows_colons && std::string(stem).append(suffix).find(':') != std::string::npos) {
    throw UsageError("HDFS allows no ':' in a path, which excludes %T and %c; use %H%M%S");
  }
  if (!is_within_length_limits(stem, suffix))
    throw UsageError(
        "a name in the path exceeds {} bytes, or the path exceeds {}; shorten TEMPLATE, --prefix "
        "or --suffix",
        max_name_size, max_stem_size);
  const auto names = split_text(stem, '/');
  if (std::any_of(names.begin(), names.end() - 1,
                  [](auto name) { return name == "." || name == ".."; })) {
    throw UsageError("TEMPLATE cannot have '.' or '..' as a directory after its first escape");
  }
}

// A header's value is escaped, so only literal text or a fallback can hide a file.
void validate_visible_prefix(const std::string& prefix) {
  const std::string_view first_field = std::string_view(prefix).substr(0, prefix.find('}'));
  if (first_field.starts_with("%{") && first_field.find(":-") == std::string_view::npos) return;
  Template prefix_template(prefix, {"+00"});
  if (prefix_template.expand_record(Record(), 0).text.find_first_of("._") == 0) {
    throw UsageError(
        "--prefix '{}' starts with '_' or '.', so Hive, Spark and MapReduce would skip every file; "
        "start it with another character",
        prefix);
  }
}

}  // namespace

void append_escaped_component(std::string_view value, PathRole role, Buffer& output) {
  constexpr std::string_view hex = "0123456789ABCDEF";
  const bool is_partition = role != PathRole::name;
  if (value.empty()) output.append_bytes(is_partition ? "__HIVE_DEFAULT_PARTITION__" : "~");
  for (bool is_first = true; !value.empty(); is_first = false) {
    const char c = value.front();
    const bool is_safe = is_partition ? is_safe_in_partition(c) : is_safe_in_name(c, is_first);
    const size_t size = is_ascii(c) ? size_t{is_safe} : get_printable_size(value);
    if (size > 0) {
      output.append_bytes(value.substr(0, size));
    } else {
      for (const char escape_byte : {is_partition ? '%' : '~', hex[c >> 4 & 15], hex[c & 15]})
        output.append_bytes(escape_byte);
    }
    value.remove_prefix(std::max<size_t>(size, 1));
  }
}

PathResolver::PathResolver(const std::string& directory_template, const PathOptions& options,
                           bool allows_colons)
    : options_(options),
      accepted_template_(directory_template + options.prefix,
                         {options.zone, options.rounding, append_escaped_component}),
      // One directory a day, because HDFS limits the number of files in a directory.
      rejected_template_("_rejected/%F/part-", {options.zone}),
      directory_template_(directory_template, {"+00", options.rounding}) {
  // Hadoop detects the codec only by the file's extension.
  const std::string_view extension = codec_extensions[static_cast<size_t>(options.codec)];
  if (!options.suffix.ends_with(extension)) options_.suffix += extension;
  if ((options.prefix + options.suffix).find('/') != std::string::npos) {
    throw UsageError("--prefix and --suffix are parts of a file name, and cannot contain '/'");
  }
  validate_visible_prefix(options.prefix);
  validate_sample_path(accepted_template_.expand_record(Record(), 0).text, options_.suffix,
                       allows_colons);
}

std::string_view PathResolver::resolve_stem(Record& record) {
  if (!record.is_marked()) {
    // Two separate calls are faster than one with a conditional std::optional argument, which
    // stalls the CPU.
    const auto [stem, error] = options_.uses_arrival_time
                                   ? accepted_template_.expand_record(record, get_epoch_millis())
                                   : accepted_template_.expand_record(record);
    if (error.empty() && is_within_length_limits(stem, options_.suffix)) return stem;
    mark_record(record, error.empty() ? "a header makes the path too long" : error);
  }
  return rejected_template_.expand_record(record, get_epoch_millis()).text;
}

FileAttributes PathResolver::get_file_attributes(const Record& record) {
  if (record.is_marked()) return {".jsonl"};
  return {options_.suffix, options_.codec, zone_ ? compute_tracked_bucket_end(get_event_time()) : 0,
          get_event_time()};
}

// Returns 0 for a directory that is not tracked.
int64_t PathResolver::compute_tracked_bucket_end(int64_t event_time_ms) {
  const int64_t end_ms = compute_bucket_end(event_time_ms);
  const int64_t horizon_ms = get_epoch_millis() + max_tracked_lead.count();
  return event_time_ms <= horizon_ms || end_ms <= compute_bucket_end(horizon_ms) ? end_ms : 0;
}

void PathResolver::track_bucket_ends() {
  if (!find_local_bucket_end(0))
    throw UsageError(
        "--complete-after requires the time in the directory names, as in out/%Y-%m-%d");
  zone_.emplace(options_.zone);
}

// Returns the first second after `local_seconds` that expands to another directory, or nullopt if
// there is none. An exponential search works for any combination of escapes and rounding.
std::optional<int64_t> PathResolver::find_local_bucket_end(int64_t local_seconds) {
  constexpr int64_t max_span_seconds = 800 * seconds_per_day;
  const Record empty_record;
  const std::string directory(
      directory_template_.expand_record(empty_record, local_seconds * 1000).text);
  const auto is_same_directory = [&](int64_t probe_seconds) {
    return directory_template_.expand_record(empty_record, probe_seconds * 1000).text == directory;
  };
  int64_t step = 1;
  for (; is_same_directory(local_seconds + step); step *= 2) {
    if (step > max_span_seconds) return std::nullopt;
  }
  int64_t last_second = local_seconds + step / 2;
  while ((step /= 2) > 0) {
    if (is_same_directory(last_second + step)) last_second += step;
  }
  return last_second + 1;
}

// When daylight saving time ends, a directory's local time span occurs twice. The bucket ends with
// the second occurrence. The result is at least 1, because 0 means that there is no end.
int64_t PathResolver::compute_bucket_end(int64_t event_time_ms) {
  const int64_t instant = divide_floor(event_time_ms, 1000);
  const int64_t local_seconds = instant + zone_->get_offset_at(instant);
  if (local_seconds < cached_span_.first || local_seconds >= cached_span_.second)
    cached_span_ = {local_seconds,
                    find_local_bucket_end(local_seconds).value_or(local_seconds + 1)};
  return std::max<int64_t>(
      (zone_->find_latest_instant(cached_span_.second - 1, INT64_MAX) + 1) * 1000, 1);
}

}  // namespace runnel::hdfs_bucket
