#include <fmt/ranges.h>

#include "common/base/text.hpp"
#include "common/kafka/client.hpp"
#include "common/log/log.hpp"
#include "common/process/stage_context.hpp"
#include "tools/kafka-get/cluster_metadata.hpp"
#include "tools/kafka-get/consumer.hpp"

namespace {

using namespace runnel;
using namespace runnel::kafka_get;

constexpr const char* examples = R"(
  kafka-get -b kafka:9092 -t events -G lake | ts-extract --json ts | hdfs-bucket 'out/%F'
  kafka-get -b kafka:9092 -t events -o -10 -e -r       the last ten of each partition
  kafka-get -b kafka:9092 --topic-regex 'db\..*' --schema-registry http://registry:8081
)";

void add_topics(std::string_view list, std::vector<std::string>& topics) {
  for (const std::string_view name : split_text(list, ',')) {
    if (name.find_first_of("*^") != std::string_view::npos)
      throw UsageError("'{}' is not a topic name; for a pattern, use --topic-regex", name);
    kafka::validate_topic_name(name);
    topics.emplace_back(name);
  }
}

int32_t parse_partition(std::string_view text) {
  return static_cast<int32_t>(std::min<uint64_t>(parse_count(text), INT32_MAX));
}

void run_consumer(StageContext& context, const ConsumerOptions& options) {
  if (options.group && options.partition)
    throw UsageError("-G and -p are mutually exclusive: a group assigns the partitions");
  if (options.group == "") throw UsageError("-G: the group name is empty");
  if (options.topics.list_terms().empty())
    throw UsageError("-t or --topic-regex is required; see kafka-get --help");
  if (options.topics.pattern && options.partition)
    throw UsageError("-p requires -t instead of --topic-regex");
  if (options.topics.pattern)
    Regex{*options.topics.pattern};  // --check does not get as far as its use
  if (options.decodes_envelopes && options.registry.location)
    throw UsageError("--flume-avro and --schema-registry are mutually exclusive");
  context.progress.set_awaited_input(
      fmt::format("messages in {}", options.topics.pattern
                                        ? "the " + options.topics.describe_topics()
                                        : fmt::to_string(fmt::join(options.topics.names, ", "))));
  try {
    if (options.group) return consume_in_group(context, options);
    consume_without_group(context, options);
  } catch (const ShutdownRequested& error) {
    log::debug("{}", error.what());
  }
}

}  // namespace

int main(int argc, char** argv) {
  ConsumerOptions options;
  Command command("kafka-get", "Read records from Kafka, with their headers.", examples);
  command.add_repeated_flag(
      {"-t,--topic", "TOPIC,...", "Topics to read"},
      [&](const std::string& list) { add_topics(list, options.topics.names); });
  command.add_option(
      {"--topic-regex", "RE", "Read the topics whose whole name matches, also new ones"},
      options.topics.pattern);
  command.add_option({"-G,--group", "GROUP", "Join this group, and commit acknowledged offsets"},
                     options.group);
  command.add_option({"-p,--partition", "N", "Read only this partition"}, options.partition,
                     parse_partition);
  command.add_option(
      {"-o,--offset", "START", "beginning (the default), end, N, -N or s@MILLISECONDS"},
      options.start_offset, StartOffset::parse_start_offset);
  command.add_switch("-e,--exit-at-end", "Exit at the end of every partition",
                     options.exits_at_end);
  command.add_option({"-c,--count", "N", "Exit after N messages"}, options.limits.count,
                     parse_count);
  options.limits.add_timeout_flag(command);
  command.add_switch("--flume-avro", "Decode the Avro envelopes of Flume's Kafka channel",
                     options.decodes_envelopes);
  command.add_switch("--kafka-timestamp", "Add Kafka's own time as the header kafka_timestamp",
                     options.adds_kafka_timestamp);
  options.registry.add_flags(command);
  Linger::add_flag(command, options.linger);
  options.client.add_flags(command);
  options.output.add_flags(command);
  kafka::export_library_paths();
  return command.run_main(argc, argv, [&](StageContext& context) {
    options.limits.run_until_timeout(context, options.exits_at_end,
                                     [&] { run_consumer(context, options); });
  });
}
