#include "common/kafka/client.hpp"
#include "common/stream/sink.hpp"
#include "tools/kafka-put/producer.hpp"

namespace {

using namespace runnel;
using namespace runnel::kafka_put;

constexpr const char* examples = R"(
  pp-listen 5240 | tag-origin | kafka-put -b kafka:9092 -t events
  kafka-put -R -b kafka:9092 -t logs -X compression.type=lz4 < app.log
  ... | kafka-put -b kafka:9092 -t 'logs-%{app:-other}' -k '%{origin}' --headers origin
)";

}  // namespace

int main(int argc, char** argv) {
  ReaderOptions reader_options;
  ProducerOptions options;
  Command command("kafka-put", "Write records to Kafka, with their headers.", examples);
  command.add_option({"-t,--topic", "TEMPLATE", "The topic", true}, options.message.topic);
  command.add_option({"-k,--key", "TEMPLATE", "The key (default: the key header, if any)"},
                     options.message.key);
  command.add_option({"--headers", "A,B", "Send only these headers"},
                     options.message.header_allowlist, split_comma_list);
  command.add_switch("--flume-avro", "Wrap headers and body as Flume's Kafka channel does",
                     options.message.encodes_envelopes);
  command.add_option(
      {"--rejects", "FILE", "File for rejected records (default: in the state directory)"},
      options.rejects_path);
  command.add_option(
      {"--max-new-topics", "N", "Let a template create at most N topics (default: 100)"},
      options.max_new_topics, parse_count);
  options.client.add_flags(command);
  reader_options.add_flags(command);
  kafka::export_library_paths();
  return command.run_main(argc, argv, [&](StageContext& context) {
    run_sink<Producer>(context, reader_options, options);
  });
}
