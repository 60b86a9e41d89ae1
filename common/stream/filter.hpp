// The main loop of a filter. The tool supplies only the function that processes one record.
#pragma once

#include "common/delivery/drop_reporter.hpp"
#include "common/process/stage_context.hpp"
#include "common/stream/mark.hpp"
#include "common/stream/output.hpp"
#include "common/stream/record_reader.hpp"
#include "common/stream/withheld_records.hpp"

namespace runnel {

enum class FilterAction { pass, drop, pass_and_stop };

struct FilterOptions {
  ReaderOptions reader;
  OutputOptions output;
  bool may_drop = false;  // if set, drops are reported to sources, which can then commit past them
  WithheldRecords* withheld = nullptr;  // synced once for each block
  bool writes_records = true;           // otherwise passed records are only counted

  void add_flags(Command& command) {
    reader.add_flags(command);
    output.add_flags(command);
  }
};

// `process_record` has the signature FilterAction(Record&). If it throws a FatalError, the record's
// file and line number are prepended to the message.
template <class RecordFunction>
void run_filter(StageContext& context, const FilterOptions& options,
                RecordFunction process_record) {
  RecordReader reader(context, options.reader);
  context.exit_if_check_only();
  Output output(context, options.output);
  const auto sync_withheld = [&] {
    if (options.withheld != nullptr) options.withheld->sync_records();
  };
  output.set_flush_callback(sync_withheld);
  const auto process_with_location = [&](Record& record) {
    try {
      return process_record(record);
    } catch (const FatalError& error) {
      throw FatalError("{}: {}", reader.describe_location(), error.what());
    }
  };
  DropReporter drop_reporter(options.writes_records && !options.output.bodies_only);
  while (reader.read_block(output.get_idle_options())) {
    while (Record* record = reader.read_next_record()) {
      const auto position =
          options.may_drop ? drop_reporter.track_record(*record) : StreamPosition();
      const FilterAction action = process_with_location(*record);
      if (action != FilterAction::drop) {
        drop_reporter.mark_passed(position, *record);
        options.writes_records ? output.write_record(*record)
                               : context.counters.count_passed(record->get_error());
      } else {
        drop_reporter.mark_dropped(position);
        context.counters.count_dropped();
      }
      if (action == FilterAction::pass_and_stop) return output.flush_buffer();
    }
    sync_withheld();
    drop_reporter.send_drop_reports();
  }
  output.flush_buffer();
}

}  // namespace runnel
