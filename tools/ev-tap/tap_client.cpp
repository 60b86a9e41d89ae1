#include "tools/ev-tap/tap_client.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <array>

#include "common/base/text.hpp"
#include "common/control/control_protocol.hpp"
#include "common/log/log.hpp"
#include "common/record/compact_parser.hpp"
#include "common/record/general_parser.hpp"
#include "common/selection/record_condition.hpp"
#include "common/stream/line_splitter.hpp"

namespace runnel::ev_tap {
namespace {

constexpr Duration response_timeout = std::chrono::seconds(5);
constexpr Duration missed_query_interval = std::chrono::seconds(2);
constexpr size_t read_size = 128 * kibibyte;

PacketSocket connect_to_stage(const std::string& stage) {
  std::vector<PacketSocket> matches = control::connect_to_stages();
  std::erase_if(matches, [&](const PacketSocket& socket) {
    const pid_t pid = socket.get_peer_pid();
    return std::to_string(pid) != stage && control::read_process_name(pid) != stage;
  });
  if (matches.empty()) {
    throw FatalError(
        "no running Runnel tool is '{}'; it must run in this container, and as this user unless "
        "that is root; for another program, tap the stage before or after it",
        stage);
  }
  if (matches.size() == 1) return std::move(matches.front());
  std::vector<pid_t> pids;
  pids.reserve(matches.size());
  for (const PacketSocket& socket : matches) pids.push_back(socket.get_peer_pid());
  std::ranges::sort(pids);
  throw FatalError("{} stages are '{}'; give one of the process ids {}", pids.size(), stage,
                   fmt::join(pids, ", "));
}

class TapClient {
 public:
  TapClient(StageContext& context, const TapOptions& options,
            std::vector<RecordCondition> conditions)
      : context_(context),
        options_(options),
        conditions_(std::move(conditions)),
        socket_(connect_to_stage(options.stage)),
        stage_name_(fmt::format("{} ({})", control::read_process_name(socket_.get_peer_pid()),
                                socket_.get_peer_pid())),
        pipe_(attach_to_stage()),
        output_(context, options.output) {
    poller_.watch_shutdown(context.shutdown);
    poller_.watch_stdout();
  }

  void print_records() {
    Clock::time_point next_query_time = Clock::now() + missed_query_interval;
    while (!context_.shutdown.is_requested() && !has_reached_count()) {
      const Poller::Events& events = poller_.wait_until();
      if (events.is_readable(socket_.get_descriptor())) receive_missed_count();
      if (!events.is_readable(pipe_.get_descriptor())) continue;
      if (!read_block()) return finish_after_stage();
      if (Clock::now() < next_query_time) continue;
      next_query_time = Clock::now() + missed_query_interval;
      send_missed_query();
    }
    if (is_disconnected_) return;
    send_missed_query();
    receive_missed_count();
  }

 private:
  // Returns the read end of the pipe to which the stage writes.
  File attach_to_stage() const {
    Pipe pipe("the pipe from " + stage_name_);
    pipe.read_end.grow_pipe_buffer();
    socket_.set_timeout(response_timeout);
    control::send_message(
        socket_, {std::string(control::tap_request), options_.selects_marked ? "marked" : "all"},
        pipe.write_end.get_descriptor());
    const control::Message response = control::receive_message(socket_);
    if (response.empty() || response.front() != "attached") {
      throw FatalError("cannot tap {}: {}", stage_name_,
                       response.empty() ? "it does not respond; see ev-ps" : response.back());
    }
    log::info("attached to {}", stage_name_);
    return std::move(pipe.read_end);
  }

  bool has_reached_count() const {
    return context_.counters.get_passed_count() == options_.limits.count;
  }

  // Returns false at the end of the pipe. The stage counts an incomplete last line as missed.
  bool read_block() {
    buffer_.keep_suffix(unread_.size());
    char* const tail = buffer_.reserve_bytes(read_size);
    const size_t size = pipe_.read_bytes(tail, read_size);
    buffer_.set_end(tail + size);
    unread_ = buffer_.get_view();
    while (const auto line = splitter_.take_next_line(unread_, false)) {
      if (!has_reached_count()) print_line(line->text);
    }
    output_.flush_buffer();
    return size > 0;
  }

  void print_line(std::string_view line) {
    if (!CompactParser::parse_record(line, record_)) {
      if (const std::string_view error = parser_.parse_record(line, record_); !error.empty())
        return log::write_rate_limited("invalid", "skipped a record of {}: {}", stage_name_, error);
    }
    context_.counters.count_received();
    const auto is_met = [this](RecordCondition& condition) {
      return condition.match_record(record_) == Regex::Result::match;
    };
    if (!std::ranges::all_of(conditions_, is_met)) return context_.counters.count_dropped();
    record_.set_cursor({});
    output_.write_record(record_);
  }

  void send_missed_query() const { socket_.try_send_packet(control::encode_message({"missed"})); }

  void receive_missed_count() {
    const control::Message message = control::receive_message(socket_);
    if (message.size() != 2) {
      is_disconnected_ = true;
      return poller_.set_interest(socket_.get_descriptor(), Poller::Interest::none);
    }
    has_final_count_ = message[0] == "end";
    const uint64_t count = parse_integer<uint64_t>(message[1]).value_or(0);
    if (count <= missed_.get_value()) return;
    missed_.add_count(count - missed_.get_value());
    log::write_rate_limited("missed", "missed {} of {} so far, because they came too fast",
                            format_count(count, "record"), stage_name_);
  }

  void finish_after_stage() {
    while (!is_disconnected_ && !has_final_count_) receive_missed_count();
    if (has_final_count_) {
      log::info("{} has exited", stage_name_);
    } else {
      log::warning("{} has ended abruptly, so its last records may be missing here", stage_name_);
    }
    if (options_.limits.count && !has_reached_count()) {
      throw FatalError("{} exited after {} of {}", stage_name_,
                       context_.counters.get_passed_count(),
                       format_count(*options_.limits.count, "record"));
    }
  }

  StageContext& context_;
  const TapOptions& options_;
  std::vector<RecordCondition> conditions_;
  Counter& missed_ = context_.metrics.register_counter(
      {"records_missed_total", "Records that the stage did not copy to this tap"});
  PacketSocket socket_;
  std::string stage_name_;
  File pipe_;
  Poller poller_{socket_.get_descriptor(), pipe_.get_descriptor()};
  Output output_;
  Buffer buffer_;
  std::string_view unread_;
  LineSplitter splitter_{max_record_size, max_record_size};
  GeneralParser parser_;
  Record record_;
  bool is_disconnected_ = false;
  bool has_final_count_ = false;
};

}  // namespace

void run_tap(StageContext& context, const TapOptions& options) {
  std::vector<RecordCondition> conditions;
  conditions.reserve(options.header_patterns.size());
  for (const std::string& text : options.header_patterns)
    conditions.emplace_back(RecordCondition::Target::header, text);
  context.exit_if_check_only();
  TapClient(context, options, std::move(conditions)).print_records();
}

}  // namespace runnel::ev_tap
