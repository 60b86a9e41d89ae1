#include "tools/ev-cat/printer.hpp"

#include <unistd.h>

#include "common/log/terminal.hpp"
#include "common/stream/mark.hpp"
#include "tools/ev-cat/output_file.hpp"

namespace runnel::ev_cat {
namespace {

constexpr Duration sync_interval{100};

std::optional<TerminalFormatter> create_terminal_formatter(const PrinterOptions& options) {
  if (options.format || options.output.bodies_only || ::isatty(STDOUT_FILENO) != 1)
    return std::nullopt;
  return TerminalFormatter(options.zone, terminal::should_use_colour(STDOUT_FILENO));
}

BackgroundWriter::WriteFunction create_writer(const StageContext& context,
                                              const PrinterOptions& options, bool has_colours) {
  auto write_block = has_colours ? make_stdout_writer("\n\t\x1b") : make_stdout_writer();
  if (!options.sends_acks || context.is_check_only) return write_block;
  terminate_partial_line();
  return [write_block = std::move(write_block)](std::string_view block) {
    try {
      write_block(block);
    } catch (const SystemError&) {
      remove_partial_line();
      throw;
    }
  };
}

bool should_forward_cursors(const PrinterOptions& options) {
  return options.multiline && !options.sends_acks && !options.format &&
         !options.output.bodies_only &&
         S_ISFIFO(File::duplicate_descriptor(STDOUT_FILENO, "stdout").get_status().st_mode);
}

}  // namespace

Printer::Printer(StageContext& context, const PrinterOptions& options)
    : options_(options),
      progress_(context.progress),
      format_(options.format.value_or(""), {options.zone}),
      terminal_formatter_(create_terminal_formatter(options)),
      output_(context,
              {.bodies_only = options.output.bodies_only || options.format || terminal_formatter_},
              create_writer(context, options, terminal_formatter_.has_value())),
      forwards_cursors_(should_forward_cursors(options)) {
  if (options.sends_acks) {
    ack_sender_.emplace();
  } else if (!forwards_cursors_) {
    probe_barrier_ = listen_for_path_probes();
  }
  if (options.multiline) {
    aggregator_.emplace(*options.multiline, options.multiline_key,
                        [this](Record& record) { print_record(record); });
  } else if (options.multiline_key) {
    throw UsageError("--multiline-key has no effect without --multiline; give both or neither");
  }
}

// The cursors in a saved file name a source that has exited, which a sink would reject.
bool Printer::has_running_source(const Record& record) {
  const auto cursor = Cursor::parse_cursor(record.get_cursor());
  if (!cursor) return false;
  const auto [entry, is_new] = running_sources_.try_emplace(cursor->address);
  if (is_new) entry->second = AckSocket::connect_to_source(cursor->address).has_value();
  return entry->second;
}

void Printer::add_record(Record& record) {
  if (!aggregator_) return print_record(record);
  // A plain line has no header that names its file.
  const size_t file_number = progress_.opened_file_count;
  if (std::exchange(file_number_, file_number) != file_number && options_.reads_plain_lines)
    aggregator_->flush_expired_events(never);
  // An acknowledging sink fails on a cursor that it cannot acknowledge.
  if (!has_running_source(record)) {
    if (ack_sender_) ack_sender_->track_record(record);
    record.set_cursor("");
  }
  aggregator_->add_record(record);
}

void Printer::print_record(Record& record) {
  if (ack_sender_ && ack_sender_->track_record(record).stream != nullptr && ack_deadline_ == never)
    ack_deadline_ = Clock::now() + sync_interval;
  if (!forwards_cursors_) record.set_cursor("");
  if (options_.format) {
    const auto [text, expansion_error] = format_.expand_record(record);
    if (!expansion_error.empty()) mark_record(record, expansion_error);
    record.set_body(text);
  }
  if (terminal_formatter_) record.set_body(terminal_formatter_->format_record(record));
  output_.write_record(record);
}

IdleOptions Printer::get_idle_options() {
  IdleOptions idle_options = output_.get_idle_options();
  idle_options.deadline = ack_deadline_;
  if (ack_sender_) idle_options.wakeup_fd = ack_sender_->get_descriptor();
  if (!aggregator_) return idle_options;
  // Events expire only while the input is idle, because their remaining lines may be in the pipe.
  idle_options.deadline = std::min(ack_deadline_, aggregator_->get_next_deadline());
  idle_options.idle_callback = [this] {
    aggregator_->flush_expired_events(Clock::now());
    output_.flush_buffer();
  };
  return idle_options;
}

void Printer::process_events() {
  if (!ack_sender_) return;
  if (ack_sender_->take_commit_request() || Clock::now() >= ack_deadline_) send_acks();
  ack_sender_->take_retired_streams();
}

void Printer::finish_input() {
  if (aggregator_) aggregator_->flush_expired_events(never);
  send_acks();
}

// Flushes the output even if there is nothing to acknowledge.
void Printer::send_acks() {
  const bool has_pending_acks = std::exchange(ack_deadline_, never) != never;
  output_.flush_buffer();
  if (!has_pending_acks || !output_.is_intact()) return;
  File::duplicate_descriptor(STDOUT_FILENO, "stdout").sync_to_disk();
  ack_sender_->acknowledge_all();
  ack_sender_->send_acks();
}

}  // namespace runnel::ev_cat
