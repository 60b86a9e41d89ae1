// Writes records to stdout. With --ack it is a sink, and acknowledges records after they are
// written and, if stdout is a file, synced. It removes their cursors, except that with --multiline
// it is a filter between a running source and a pipe, and gives the joined events cursors.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/delivery/ack_sender.hpp"
#include "common/stream/output.hpp"
#include "tools/ev-cat/multiline_aggregator.hpp"
#include "tools/ev-cat/terminal_formatter.hpp"

namespace runnel::ev_cat {

struct PrinterOptions {
  OutputOptions output;
  std::optional<std::string> format;
  std::optional<std::string> multiline;
  std::optional<std::string> multiline_key;
  std::string zone;
  bool sends_acks = false;
  bool reads_plain_lines = false;
};

class Printer {
 public:
  Printer(StageContext& context, const PrinterOptions& options);

  void add_record(Record& record);
  IdleOptions get_idle_options();
  void process_events();
  void finish_input();

 private:
  bool has_running_source(const Record& record);
  void print_record(Record& record);
  void send_acks();

  const PrinterOptions& options_;
  const InputProgress& progress_;
  size_t file_number_ = 0;  // of the latest record
  Template format_;
  std::optional<TerminalFormatter> terminal_formatter_;
  Output output_;
  std::optional<MultilineAggregator> aggregator_;
  std::optional<AckSender> ack_sender_;
  bool forwards_cursors_;
  File probe_barrier_;                        // open if no sink is on the path of the records
  std::map<uint32_t, bool> running_sources_;  // by address
  Clock::time_point ack_deadline_ = never;
};

}  // namespace runnel::ev_cat
