// The main loop of a sink. A Sink is constructed from the context and its options. If its
// constructor changes anything, it first calls StageContext::exit_if_check_only(). It has:
//
//   void add_record(Record&)          accepts a record, and may block while its buffers are full
//   IdleOptions get_idle_options()    what to do and watch while waiting for input
//   void process_events()             called after each block, and after a wait without input
//   void finish_input()               makes all accepted records durable, or throws
//
// A filter that holds records or waits for a service uses this loop too. It declares a member
// `has_output_records`, so that ev-tap gets its output.
#pragma once

#include <exception>

#include "common/delivery/path_probe.hpp"
#include "common/process/stage_context.hpp"
#include "common/stream/record_reader.hpp"

namespace runnel {

template <class Sink, class Options>
void run_sink(StageContext& context, const ReaderOptions& reader_options, const Options& options) {
  if constexpr (!requires { Sink::has_output_records; }) context.control.taps.select_input();
  RecordReader reader(context, reader_options);
  // It precedes the sink, whose AckSender would take the address.
  const File probe_barrier = reader_options.plain_lines ? listen_for_path_probes() : File();
  Sink sink(context, options);
  context.exit_if_check_only();

  // If reading fails, the records that were read before the error are still made durable.
  const auto run_read_step = [&](auto read_step) {
    try {
      return read_step();
    } catch (const BrokenPipeError&) {  // has no message to combine with the sink's
      sink.finish_input();
      throw;
    } catch (const Error& input_error) {
      try {
        sink.finish_input();
      } catch (const BrokenPipeError&) {
        throw;
      } catch (const Error& sink_error) {
        throw Error(input_error.get_exit_code(),
                    fmt::format("{}; also, {}", input_error.what(), sink_error.what()));
      }
      throw;
    } catch (const std::exception&) {
      sink.finish_input();
      throw;
    }
  };
  while (run_read_step([&] { return reader.read_block(sink.get_idle_options()); })) {
    while (Record* record = run_read_step([&] { return reader.read_next_record(); })) {
      sink.add_record(*record);
    }
    sink.process_events();
  }
  sink.finish_input();
}

}  // namespace runnel
