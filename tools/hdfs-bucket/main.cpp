#include "common/stream/sink.hpp"
#include "tools/hdfs-bucket/bucket_writer.hpp"

namespace {

using namespace runnel;
using namespace runnel::hdfs_bucket;

constexpr const char* examples = R"(
  ts-extract -R --format 'yyyy/MM/dd HH:mm:ss' < app.log | hdfs-bucket 'out/%F/%H%M' --round 10m
  ... | hdfs-bucket 'webhdfs://nn:9870/origin_data/%Y-%m-%d' --tz Asia/Shanghai --prefix log-
  ... | hdfs-bucket 'hdfs://prod/events/dt=%F' --compress gzip --complete-after 15m --keytab etl.keytab
)";

uint64_t parse_source_id(const std::string& text) {
  const auto source_id = text.size() == 16 ? parse_integer<uint64_t>(text, 16) : std::nullopt;
  if (source_id) return *source_id;
  throw UsageError("'{}' is not a source id; copy its 16 hex digits from the message", text);
}

void add_options(Command& command, BucketWriterOptions& options) {
  command.add_option({"template", "TEMPLATE",
                      "A local directory, or a webhdfs://, swebhdfs:// or hdfs:// URL", true},
                     options.destination.location);
  command.add_option(Zone::get_flag(), options.path.zone);
  command.add_option({"--round", "D", "Round times down to this step"}, options.path.rounding,
                     [](const std::string& text) { return Rounding(parse_duration(text)); });
  command.add_switch("--arrival-time", "Use the arrival time, not the timestamp header",
                     options.path.uses_arrival_time);
  command.add_option({"--prefix", "TEMPLATE", "Start of each file's name (default part-)"},
                     options.path.prefix);
  command.add_option({"--suffix", "TEXT", "End of each file's name"}, options.path.suffix);
  command.add_choice_option("--format", "Write bodies (the default) or whole records",
                            options.format,
                            {{"text", FileFormat::text}, {"records", FileFormat::records}});
  command.add_choice_option("--compress", "Compress each file", options.path.codec,
                            {{"none", Codec::none}, {"gzip", Codec::gzip}, {"zstd", Codec::zstd}});
  command.add_option({"--complete-after", "D",
                      "Write _SUCCESS once the watermark is this far past a directory's end"},
                     options.complete_after, parse_duration);
  command.add_option(
      {"--forget-after", "D", "How long a stopped source blocks _SUCCESS (default 7d)"},
      options.forget_after, parse_duration);
  command.add_list_option({"--forget-source", "ID", "Stop waiting for this stopped source"},
                          options.forgotten_source_ids, parse_source_id);
  command.add_option({"--roll-size", "SIZE", "Roll when a file is this large (default 128M)"},
                     options.roll_size, parse_size);
  command.add_option({"--roll-count", "N", "Roll when a file has N records (default 0: never)"},
                     options.roll_count, parse_count);
  command.add_option(
      {"--roll-interval", "D", "Roll this long after the first record (default 60s)"},
      options.roll_interval, parse_duration);
  command.add_option(
      {"--user", "NAME", "HDFS user (default: $HADOOP_USER_NAME, or the current user)"},
      options.destination.auth.user);
  command.add_option({"--keytab", "FILE", "Kerberos keytab (default: use the ticket cache)"},
                     options.destination.auth.keytab);
  command.add_option({"--token-file", "FILE", "A delegation token, instead of Kerberos"},
                     options.destination.auth.token_file);
  command.add_option({"--cacert", "FILE", "The certificate authority for HTTPS, in PEM"},
                     options.destination.auth.ca_file);
  command.add_option(
      {"--scratch", "DIR", "Staging directory for HDFS (default: in the state directory)"},
      options.destination.scratch);
}

}  // namespace

int main(int argc, char** argv) {
  ReaderOptions reader_options;
  BucketWriterOptions writer_options;
  Command command("hdfs-bucket", "Write records to directories by event time, locally or in HDFS.",
                  examples);
  add_options(command, writer_options);
  reader_options.add_flags(command);
  return command.run_main(argc, argv, [&](StageContext& context) {
    run_sink<BucketWriter>(context, reader_options, writer_options);
  });
}
