#include "common/stream/sink.hpp"
#include "tools/ev-cat/printer.hpp"

namespace {

using namespace runnel;
using namespace runnel::ev_cat;

constexpr const char* examples = R"(
  ev-cat -R app.log                            wrap plain lines as records
  ev-cat -r saved.jsonl                        print the bodies
  pp-listen 5240 | ev-cat --format '%F %T %{remote_address} %{@body}'
  kafka-get -b kafka:9092 -t events -G copy | ev-cat --ack >> events.jsonl
)";

}  // namespace

int main(int argc, char** argv) {
  ReaderOptions reader_options;
  PrinterOptions options;
  Command command("ev-cat", "Join, convert and print records.", examples);
  command.add_list_option({"files", "FILE", "Files to read; - or none is stdin"},
                          reader_options.files);
  command.add_option({"--format", "TEMPLATE", "Write this text for each record"}, options.format);
  command.add_option(Zone::get_flag(), options.zone);
  command.add_option({"--multiline", "REGEX", "Only a line that matches starts an event"},
                     options.multiline);
  command.add_option({"--multiline-key", "TEMPLATE", "Join only the lines for which this is equal"},
                     options.multiline_key);
  command.add_switch("--ack", "Acknowledge written records to their source", options.sends_acks);
  reader_options.add_flags(command);
  options.output.add_flags(command);
  return command.run_main(argc, argv, [&](StageContext& context) {
    reader_options.keeps_empty_lines = options.multiline.has_value();
    options.reads_plain_lines = reader_options.plain_lines;
    run_sink<Printer>(context, reader_options, options);
  });
}
