#include "tools/kafka-get/consumer_options.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "tools/kafka-get/prefetch_limiter.hpp"

namespace runnel::kafka_get {

StartOffset StartOffset::parse_start_offset(std::string_view text) {
  if (text == "beginning") return {};
  if (text == "end") return {Kind::before_end, 0};
  std::string_view digits = text;
  Kind kind = Kind::offset;
  if (consume_prefix(digits, "-")) {
    kind = Kind::before_end;
  } else if (consume_prefix(digits, "s@")) {
    kind = Kind::time;
  }
  const int64_t value = parse_integer<int64_t>(digits).value_or(-1);
  if (value < 0) throw UsageError("'{}' is not beginning, end, N, -N or s@MILLISECONDS", text);
  return {kind, value};
}

kafka::Settings ConsumerOptions::build_settings(const kafka::Settings& defaults) const {
  const kafka::Settings user_settings = client.build_settings({});
  kafka::Settings merged = PrefetchLimiter::get_default_settings(user_settings);
  merged.emplace_back("fetch.wait.max.ms", exits_at_end ? "20" : "500");
  merged.insert(merged.end(), defaults.begin(), defaults.end());
  merged.insert(merged.end(), user_settings.begin(), user_settings.end());
  merged.emplace_back("enable.partition.eof", exits_at_end ? "true" : "false");
  return merged;
}

}  // namespace runnel::kafka_get
