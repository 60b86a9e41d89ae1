#include "tools/dir-tail/tailer.hpp"

namespace {

using namespace runnel;
using namespace runnel::dir_tail;

constexpr const char* examples = R"(
  dir-tail '/var/log/app/*.log' --positions app.pos | kafka-put -b kafka:9092 -t logs
  dir-tail '/var/log/pods/**/*.log' --container --positions pods.pos | kafka-put -b kafka:9092 -t pods
  dir-tail 'logs/*.log' --once --multiline '^\d{4}-' | ts-extract --format 'yyyy-MM-dd HH:mm:ss'
)";

}  // namespace

int main(int argc, char** argv) {
  TailOptions options;
  Command command("dir-tail", "Follow files, through rotation, as records.", examples);
  command.add_list_option(
      {"globs", "GLOB", "Files to follow; quote a glob to find new files", true}, options.globs);
  command.add_option({"--name", "REGEX", "Follow only the files whose name matches"},
                     options.name_pattern);
  command.add_option({"--positions", "FILE", "Store the acknowledged positions in this file"},
                     options.positions);
  command.add_choice_option("--from", "Where the files of a first run start (default beginning)",
                            options.starts_at_end, {{"beginning", false}, {"end", true}});
  command.add_switch("--once", "Read the files to their current end, and exit", options.is_once);
  command.add_switch("--no-copies", "Never treat a file as a copy of another",
                     options.has_no_copies);
  command.add_option({"--end-after", "D", "Write an unterminated last line after this idle time"},
                     options.end_after, parse_duration);
  command.add_option({"--multiline", "REGEX", "Only a line that matches starts an event"},
                     options.decoder.multiline);
  command.add_switch("--container", "Read the logs of Kubernetes (CRI) or Docker",
                     options.decoder.is_container_log);
  options.decoder.text.add_flags(command);
  command.add_option(
      {"--flume-positions", "FILE", "On a first run, start where Flume's Taildir stopped"},
      options.flume_positions);
  command.add_option({"--count", "N", "Stop after N events"}, options.limits.count,
                     parse_positive_count);
  options.limits.add_timeout_flag(command);
  Linger::add_flag(command, options.linger);
  options.output.add_flags(command);
  return command.run_main(argc, argv, [&](StageContext& context) { run_tailer(context, options); });
}
