#include <algorithm>
#include <array>

#include "common/base/filesystem.hpp"
#include "common/base/text.hpp"
#include "common/process/stage_context.hpp"
#include "common/stream/linger.hpp"
#include "common/stream/output.hpp"
#include "tools/ev-spool/spool.hpp"
#include "tools/ev-spool/spool_reader.hpp"

namespace {

using namespace runnel;
using namespace runnel::ev_spool;

constexpr const char* examples = R"(
  pp-listen 5240 | tag-origin | ev-spool /var/spool/runnel | kafka-put -b kafka:9092 -t events
  pp-listen 5240 | ev-spool /var/spool/runnel --put
  ev-spool /var/spool/runnel --follow | kafka-put -b kafka:9092 -t events
  ev-spool /var/spool/runnel --status
  ev-spool /var/spool/runnel --dump | ev-cat -r | head
)";

uint64_t parse_max_size(std::string_view text) {
  const uint64_t size = parse_size(text);
  if (size < mebibyte) throw UsageError("'{}' is below the minimum of 1M", text);
  return size;
}

void inspect_spool(StageContext& context, const std::string& directory, bool should_dump) {
  SpoolDirectory spool(directory, SpoolDirectory::Access::inspect, context.stalls);
  SpoolReader reader(context, spool);
  Output output(context);
  uint64_t record_count = 0;
  std::string first_timestamp = "null";
  for (; const Record* record = reader.read_next_record(); ++record_count) {
    if (context.shutdown.is_requested()) {
      throw FatalError("stopped by a signal before the end of {}", directory);
    }
    const auto timestamp =
        record_count == 0
            ? parse_integer<int64_t>(record->find_header(header::timestamp).value_or(""))
            : std::nullopt;
    if (timestamp) first_timestamp = std::to_string(*timestamp);
    if (should_dump) output.write_new_record(*record);
  }
  if (!should_dump) {
    const auto segment_count = std::ranges::count_if(
        spool.get_state().segments,
        [](const auto& segment) { return segment.second.status != SegmentStatus::delivered; });
    output.write_line(
        fmt::format(R"({{"records":{},"first_timestamp":{},"segments":{},"bytes":{}}})",
                    record_count, first_timestamp, segment_count, spool.measure_total_size()));
  }
  output.flush_buffer();
  reader.throw_if_unreadable();
}

struct ModeFlags {
  bool should_put = false;
  bool should_follow = false;
  bool should_show_status = false;
  bool should_dump = false;
};

void run_mode(StageContext& context, const SpoolOptions& options, const ModeFlags& flags) {
  if (options.directory.empty()) throw UsageError("DIR is empty; specify the spool directory");
  const bool should_inspect = flags.should_show_status || flags.should_dump;
  if (std::ranges::count(std::array{flags.should_put, flags.should_follow, should_inspect}, true) >
      1) {
    throw UsageError("--put and --follow cannot be combined with each other, --status or --dump");
  }
  if (flags.should_follow &&
      (options.max_size || options.reader.plain_lines || !options.reader.text.charset.empty())) {
    throw UsageError(
        "--follow reads no input; give --max-size, -R and --charset to ev-spool --put");
  }
  if (context.is_check_only) {
    const RecordReader validated_reader(context, options.reader);
    if (!should_inspect) check_writable_directory(options.directory);
    context.exit_if_check_only();
  }
  if (flags.should_put) context.control.taps.select_input();
  if (should_inspect) return inspect_spool(context, options.directory, flags.should_dump);
  if (flags.should_put) return put_records(context, options);
  if (flags.should_follow) return follow_spool(context, options);
  relay_records(context, options);
}

}  // namespace

int main(int argc, char** argv) {
  SpoolOptions options;
  ModeFlags flags;
  Command command("ev-spool", "Keep records on disk until a sink acknowledges them.", examples);
  command.add_option({"directory", "DIR", "The spool directory", true}, options.directory);
  command.add_option({"--max-size", "SIZE", "Stop reading at this size (default 10G)"},
                     options.max_size, parse_max_size);
  command.add_switch("--put", "Only store the input; several may run at once", flags.should_put);
  command.add_switch("--follow", "Only deliver, and wait for more records", flags.should_follow);
  command.add_switch("--status", "Only print the size of the backlog, as JSON",
                     flags.should_show_status);
  command.add_switch("--dump", "Only write a copy of the backlog", flags.should_dump);
  Linger::add_flag(command, options.linger);
  options.reader.add_flags(command);
  return command.run_main(argc, argv,
                          [&](StageContext& context) { run_mode(context, options, flags); });
}
