#include "common/template/template.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/clock.hpp"
#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/net/resolver.hpp"
#include "common/record/event_time.hpp"
#include "common/template/time_escapes.hpp"

namespace runnel {
namespace {

std::string_view take_until_delimiter(std::string_view& remaining, char opening, char closing) {
  const size_t end = remaining.find(closing);
  if (end == std::string_view::npos)
    throw UsageError("the escape '%{}' has no closing '{}'", opening, closing);
  const std::string_view content = remaining.substr(0, end);
  remaining.remove_prefix(end + 1);
  return content;
}

std::string expand_host_escape(std::string_view word) {
  const std::string lower = to_lower_case(word);
  if (lower == "localhost") return get_host_name();
  if (lower == "ip") return resolve_host(get_host_name()).addresses.front().to_string();
  if (lower == "fqdn") return resolve_host(get_host_name()).canonical_name;
  throw UsageError("unknown escape '%[{}]'; use %[localhost], %[IP] or %[FQDN]", word);
}

// Parses the `timestamp` header into `millis`. Returns an error, or an empty string on success.
std::string_view read_timestamp(const Record& record, int64_t& millis) {
  const auto text = record.find_header(header::timestamp);
  if (!text) return "no header 'timestamp'";
  const auto event_time = parse_event_time(*text);
  millis = event_time.value_or(0);
  return event_time ? "" : "the header 'timestamp' is not epoch milliseconds";
}

}  // namespace

Template::Template(std::string_view text, const TemplateOptions& options) : options_(options) {
  for (std::string_view remaining = text; !remaining.empty();) {
    if (consume_prefix(remaining, "%")) {
      parse_escape(remaining);
    } else {
      parts_.push_back({Kind::literal, std::string(remaining.substr(0, remaining.find('%')))});
      remaining.remove_prefix(parts_.back().text.size());
    }
  }
  assign_path_roles();
  depends_only_on_time_ =
      std::ranges::all_of(parts_, [](const Part& part) { return part.kind <= Kind::time; });
  if (uses_time_ || !options.zone.empty()) zone_.emplace(options.zone);
}

void Template::parse_escape(std::string_view& remaining) {
  if (consume_prefix(remaining, "%")) {
    parts_.push_back({Kind::literal, "%"});
  } else if (consume_prefix(remaining, "{")) {
    parts_.push_back(parse_field(take_until_delimiter(remaining, '{', '}')));
  } else if (consume_prefix(remaining, "[")) {
    parts_.push_back(
        {Kind::literal, expand_host_escape(take_until_delimiter(remaining, '[', ']'))});
  } else if (consume_prefix(remaining, "t")) {
    parts_.push_back({Kind::millis});
    uses_time_ = true;
  } else if (const auto resolution =
                 get_time_escape_resolution(remaining.empty() ? '%' : remaining.front())) {
    parts_.push_back({.kind = Kind::time, .letter = remaining.front()});
    remaining.remove_prefix(1);
    resolution_ = std::min(resolution_, *resolution);
    uses_time_ = true;
  } else {
    throw UsageError(
        "unknown escape '%{}'; write %% for a percent sign, or see man runnel-template",
        remaining.substr(0, 1));
  }
}

Template::Part Template::parse_field(std::string_view content) {
  if (content == "@now") return {Kind::now};
  const bool is_json = consume_prefix(content, "@json:");
  const size_t separator = content.find(":-");
  const std::string_view name = content.substr(0, separator);
  Part part{.kind = Kind::header, .text = std::string(name), .is_json = is_json};
  if (separator != std::string_view::npos) part.fallback = content.substr(separator + 2);
  if (name == "@body") {
    part.kind = Kind::body;
  } else if (name == "@error") {
    part.kind = Kind::error;
  } else if (name.empty() || name.starts_with('@')) {
    throw UsageError("unknown escape '%{{{}}}'; use a header name, @body, @error or @now", content);
  }
  part.missing_error = fmt::format("no header '{}'", name);
  return part;
}

bool Template::uses_record_text() const {
  return std::ranges::any_of(parts_, [](const Part& part) { return part.kind >= Kind::header; });
}

bool Template::uses_field(const std::optional<std::string>& header_name) const {
  return std::ranges::any_of(parts_, [&](const Part& part) {
    return header_name ? part.kind == Kind::header && part.text == *header_name
                       : part.kind == Kind::body;
  });
}

void Template::assign_path_roles() {
  std::string outline;  // the literal text, with a NUL for each escape
  for (const Part& part : parts_)
    outline += part.kind == Kind::literal ? part.text : std::string(1, '\0');
  size_t offset = 0;
  for (Part& part : parts_) {
    const size_t separator = outline.find_last_of("/=", offset);
    if (part.kind >= Kind::header && separator != std::string::npos && outline[separator] == '=' &&
        outline.find('/', offset) != std::string::npos) {
      part.path_role = PathRole::partition_value;
      part.ends_directory = outline[offset + 1] == '/';
    }
    offset += part.kind == Kind::literal ? part.text.size() : 1;
  }
}

// Formats the time escapes for `epoch_millis`, unless it is within `cached_range_`. Returns whether
// their text may have changed.
bool Template::update_time_escapes(int64_t epoch_millis) {
  const int64_t instant = divide_floor(epoch_millis, 1000);
  const int64_t offset = zone_->get_offset_at(instant);
  const int64_t unrounded_local = instant + offset;
  if (unrounded_local >= cached_range_.begin && unrounded_local < cached_range_.end &&
      offset == cached_range_.offset)
    return false;

  // The text is valid for all rounding steps that start in the same period of `resolution_`
  // seconds.
  const Rounding& rounding = options_.rounding;
  const int64_t local = rounding.round_down(unrounded_local);
  const int64_t unit_start = local - compute_floor_mod(local, resolution_);
  cached_range_ = {rounding.round_down(unit_start) == unit_start ? unit_start : local,
                   rounding.get_step_end(unit_start + resolution_ - 1), offset};

  const int64_t start = zone_->find_latest_instant(local, instant);
  const ZonedTime bucket_time{start, zone_->get_offset_at(start)};
  for (Part& part : parts_) {
    if (part.kind == Kind::time) part.text = format_time_escape(part.letter, bucket_time);
  }
  return true;
}

// Appends the value of `part` to `result_`. Returns an error, or an empty string on success.
std::string_view Template::append_field(const Part& part, const Record& record) {
  std::optional<std::string_view> value;
  if (part.kind == Kind::header) {
    value = record.find_header(part.text);
  } else {
    value = part.kind == Kind::body ? record.get_body() : record.get_error();
  }
  const bool is_fallback = part.fallback && value.value_or("").empty();
  if (is_fallback) value = *part.fallback;
  if (!value) return part.missing_error;
  // `append_value` takes precedence over @json, because it keeps a value within its path component.
  if (options_.append_value != nullptr && value->empty() && part.path_role != PathRole::name) {
    if (part.ends_directory && result_.get_view().ends_with('='))
      options_.append_value("", part.path_role, result_);
  } else if (options_.append_value != nullptr && !is_fallback) {
    options_.append_value(*value, part.path_role, result_);
  } else if (part.is_json) {
    result_.set_end(encode_value(*value, result_.reserve_bytes(get_value_capacity(value->size()))));
  } else {
    result_.append_bytes(*value);
  }
  return {};
}

Template::Expansion Template::expand_record(const Record& record,
                                            std::optional<int64_t> epoch_millis) {
  std::string_view error;
  int64_t millis = epoch_millis.value_or(0);
  if (uses_time_ && !epoch_millis) error = read_timestamp(record, millis);
  const bool has_time = uses_time_ && error.empty();
  const bool has_time_changed = has_time && update_time_escapes(time_ = millis);
  if (is_result_reusable_ && error.empty() && !has_time_changed) return {result_.get_view(), {}};
  is_result_reusable_ = error.empty() && depends_only_on_time_;

  result_.clear();
  for (const Part& part : parts_) {
    if (part.kind >= Kind::header) {
      const std::string_view field_error = append_field(part, record);
      if (error.empty()) error = field_error;
    } else if (part.kind == Kind::now) {
      result_.append_bytes(fmt::format_int(get_epoch_millis()).c_str());
    } else if (part.kind == Kind::millis && has_time) {
      result_.append_bytes(fmt::format_int(millis).c_str());
    } else if (part.kind == Kind::literal || has_time) {
      result_.append_bytes(part.text);
    }
  }
  return {result_.get_view(), error};
}

}  // namespace runnel
