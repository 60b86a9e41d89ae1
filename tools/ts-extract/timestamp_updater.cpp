#include "tools/ts-extract/timestamp_updater.hpp"

#include <algorithm>
#include <array>

namespace runnel::ts_extract {
namespace {

constexpr auto miss_reason_prefixes = std::to_array<std::string_view>(
    {"no time ", "no such date", "no field '", "no header '", "no match for --regex", "--regex ",
     "the time ", "the zone ", "the offset ", "the order ", "the field '",
     json::FieldLocator::not_json_reason});

// Returns nullopt unless `record` has an event time, with the trust that `trust_name` names.
[[gnu::noinline]] std::optional<EventTime> read_earlier_time(const Record& record,
                                                             std::string_view trust_name) {
  const auto trust = parse_time_trust(trust_name);
  const auto millis = parse_integer<int64_t>(record.find_header(header::timestamp).value_or(""));
  if (!trust || !millis) return std::nullopt;
  return EventTime{.value = *millis, .trust = *trust};
}

}  // namespace

[[gnu::flatten]] EventTime update_timestamp(Record& record, Extractor& extractor) {
  const EventTime time = extractor.extract_time(record);
  const auto trust_name = record.find_header(header::time_trust);
  if (const auto earlier = trust_name ? read_earlier_time(record, *trust_name) : std::nullopt) {
    const EventTime earlier_time = extractor.check_time_range(*earlier);
    const auto is_contradicted_count = [&] {
      return !can_be_same_instant(earlier_time, time) &&
             extractor.may_be_leading_count(record.get_body(), time);
    };
    const auto is_contradicted_message_date = [&] {
      return std::abs(time.value - earlier_time.value) >= 1000 &&
             extractor.may_be_message_date(record.get_body(), time) &&
             (time.trust == earlier_time.trust || !is_same_clock_reading(time, earlier_time));
    };
    if (!time || (earlier_time && (earlier_time.trust > time.trust || is_contradicted_count() ||
                                   is_contradicted_message_date()))) {
      if (earlier_time && record.is_marked()) clear_miss_mark(record);
      return earlier_time;
    }
  }
  if (!time) return time;
  record.set_header(header::timestamp, time.value);
  if (trust_name) record.set_header(header::time_trust, format_time_trust(time.trust));
  if (record.is_marked()) clear_miss_mark(record);
  return time;
}

[[gnu::noinline]] void clear_miss_mark(Record& record) {
  std::string_view reason = record.get_error();
  if (consume_prefix(reason, "ts-extract: ") &&
      std::ranges::any_of(miss_reason_prefixes,
                          [&](std::string_view prefix) { return reason.starts_with(prefix); }))
    record.set_error("");
}

}  // namespace runnel::ts_extract
