// kafka-get's command-line options, and the librdkafka settings that follow from them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/kafka/settings.hpp"
#include "common/stream/linger.hpp"
#include "common/stream/output.hpp"
#include "common/stream/run_limits.hpp"
#include "tools/kafka-get/registry/schema_source.hpp"
#include "tools/kafka-get/topic_selection.hpp"

namespace runnel::kafka_get {

// Where to start in each partition: the value of -o.
struct StartOffset {
  enum class Kind { beginning, offset, before_end, time };

  Kind kind = Kind::beginning;
  int64_t value = 0;  // an offset, a message count or epoch milliseconds, according to `kind`

  // Parses beginning, end, N, -N or s@MILLISECONDS. Throws UsageError for any other `text`.
  static StartOffset parse_start_offset(std::string_view text);
};

struct ConsumerOptions {
  kafka::ClientOptions client;
  TopicSelection topics;
  std::optional<std::string> group;
  std::optional<int32_t> partition;
  StartOffset start_offset;
  bool exits_at_end = false;
  RunLimits limits;
  bool decodes_envelopes = false;
  RegistryOptions registry;
  bool adds_kafka_timestamp = false;
  Duration linger = Linger::default_max_delay;
  OutputOptions output;

  // Returns the settings in increasing precedence: those common to both modes, `defaults`, the
  // user's.
  kafka::Settings build_settings(const kafka::Settings& defaults) const;
};

}  // namespace runnel::kafka_get
