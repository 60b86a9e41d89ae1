#include "common/delivery/ack_tracker.hpp"

#include <algorithm>
#include <charconv>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/log/log.hpp"

namespace runnel {
namespace {

using namespace std::chrono_literals;
using ConnectionState = SinkState::ConnectionState;

// Records may still be in a pipe when the sink gets a commit request, so the request is repeated.
constexpr Duration commit_request_interval = 250ms;

AckTracker::Dependencies create_system_dependencies(const ShutdownToken& shutdown,
                                                    const EventFd& wakeup_fd) {
  return {.transport = std::make_unique<AckServer>(wakeup_fd),
          .get_time = [] { return Clock::now(); },
          .wait_until =
              [&](Clock::time_point deadline) {
                shutdown.wait_for_descriptor(wakeup_fd.get_descriptor(), deadline,
                                             ShutdownPhase::pipeline);
              }};
}

}  // namespace

AckTracker::AckTracker(const ShutdownToken& shutdown, const EventFd& wakeup_fd,
                       BacklogProvider backlog_provider)
    : AckTracker(shutdown, wakeup_fd, std::move(backlog_provider), "",
                 create_system_dependencies(shutdown, wakeup_fd)) {}

AckTracker::AckTracker(const ShutdownToken& shutdown, const EventFd& wakeup_fd,
                       std::string branch_name)
    : AckTracker(shutdown, wakeup_fd, nullptr, std::move(branch_name),
                 create_system_dependencies(shutdown, wakeup_fd)) {}

AckTracker::AckTracker(const ShutdownToken& shutdown, const EventFd& wakeup_fd,
                       BacklogProvider backlog_provider, std::string branch_name,
                       Dependencies dependencies)
    : shutdown_(shutdown),
      wakeup_fd_(wakeup_fd),
      backlog_provider_(std::move(backlog_provider)),
      branch_name_(std::move(branch_name)),
      transport_(std::move(dependencies.transport)),
      get_time_(std::move(dependencies.get_time)),
      wait_until_(std::move(dependencies.wait_until)) {}

void AckTracker::assign_cursor(Record& record, StreamId stream, uint64_t position) {
  if (cached_position_ == nullptr || stream != cached_stream_) select_stream(stream, position);
  *cached_position_ = position;
  char* const digits = &quoted_cursor_[1 + Cursor::prefix_size];
  char* const end = position <= INT64_MAX
                        ? format_integer(static_cast<int64_t>(position), digits)
                        : std::to_chars(digits, &quoted_cursor_.back(), position).ptr;
  *end = '"';
  record.set_quoted_cursor({quoted_cursor_.data(), end + 1});
}

// Messages at every change of stream would be costly. These two occasions are enough, because a
// stream that has ended is followed by one of them.
void AckTracker::select_stream(StreamId stream, uint64_t position) {
  const auto [entry, is_new] = unacked_positions_.try_emplace(stream);
  if (std::exchange(has_new_acks_, false) || is_new) queue_write_orders(stream, position);
  unordered_streams_.insert(stream);
  cached_stream_ = stream;
  cached_position_ = &entry->second;
  Cursor::format_prefix(transport_->get_address(), stream)
      .copy(&quoted_cursor_[1], Cursor::prefix_size);
  if (sink_deadline_ == never) sink_deadline_ = get_time_() + 2 * first_sink_timeout;
}

void AckTracker::queue_write_orders(StreamId later_stream, uint64_t later_position) {
  for (const StreamId stream : unordered_streams_) {
    const uint64_t last_position = get_position(unacked_positions_, stream);
    if (last_position == 0 || stream == later_stream) continue;
    write_orders_.emplace_back(
        ack_protocol::WriteOrder{stream, last_position, later_stream, later_position});
  }
  unordered_streams_.clear();
}

void AckTracker::flush_write_orders() {
  if (!write_orders_.empty()) transport_->send_to_sink(write_orders_);
  write_orders_.clear();
}

Positions AckTracker::take_acks() {
  // A request is served by the call after the one that received it. By then the caller has applied
  // the acks that preceded the request.
  if (backlog_provider_ && take_backlog_request())
    transport_->send_backlog_report(backlog_provider_(), false);
  AckUpdate update = transport_->take_update();
  sink_ = update.sink;
  has_nothing_to_commit_ = update.has_nothing_to_commit;
  is_known_to_sink_ = update.is_known_to_sink;
  has_backlog_request_ |= update.has_backlog_request;
  if (update.has_backlog_request) wakeup_fd_.notify_waiters();
  if (sink_.connection_state == ConnectionState::never_connected && get_time_() >= sink_deadline_)
    report_missing_sink();
  // An ack for a position that was never written can only come from an edited cursor.
  std::erase_if(update.acked_positions, [this](const auto& ack) {
    return ack.second > get_position(unacked_positions_, ack.first);
  });
  for (const auto& [stream, position] : update.acked_positions) {
    has_new_acks_ = true;
    cached_position_ = nullptr;
    if (position < get_position(unacked_positions_, stream)) continue;
    unacked_positions_.erase(stream);
    if (retiring_streams_.erase(stream) > 0) retire_stream(stream);
  }
  return std::move(update.acked_positions);
}

void AckTracker::retire_stream(StreamId stream) {
  if (unacked_positions_.contains(stream)) {
    retiring_streams_.insert(stream);
  } else {
    transport_->retire_streams({&stream, 1});
  }
}

void AckTracker::request_commit() {
  const Clock::time_point now = get_time_();
  if (now < next_commit_request_time_) return;
  next_commit_request_time_ = now + commit_request_interval;
  transport_->request_commit();
}

// Returns whether `deadline` or the shutdown deadline has passed.
bool AckTracker::has_reached_deadline(Clock::time_point deadline) const {
  return get_time_() >= std::min(deadline, shutdown_.get_deadline(ShutdownPhase::pipeline));
}

void AckTracker::wait_for_acks(Clock::time_point deadline, const AckCallback& on_acks) {
  for (;;) {
    wakeup_fd_.reset_counter();
    on_acks(take_acks());
    if (is_fully_acked() || !has_sink() || has_reached_deadline(deadline)) return;
    request_commit();
    wait_until_(std::min(deadline, next_commit_request_time_));
  }
}

// A sink with nothing to commit is waiting for the end of its input, which never comes if another
// process holds the pipe open.
void AckTracker::wait_while_sink_commits(const AckCallback& on_acks) {
  for (Clock::time_point last_ack_time = get_time_();;) {
    bool is_sink_idle = false;
    wait_for_acks(get_time_() + 2 * commit_request_interval, [&](const Positions& acks) {
      if (!acks.empty()) last_ack_time = get_time_();
      is_sink_idle |= has_nothing_to_commit_;
      on_acks(acks);
    });
    if (is_fully_acked() || !has_sink() || has_reached_deadline(never)) return;
    if (is_sink_idle && get_time_() >= last_ack_time + shutdown_.get_timeout()) return;
  }
}

void AckTracker::throw_missing_acks() const {
  const bool is_stopping = has_reached_deadline(never);
  throw TemporaryError(
      "the sink did not {} the last records of {} within {}--stop-timeout={}{}; the next run "
      "replays {}",
      is_stopping ? "acknowledge" : "receive", format_count(unacked_positions_.size(), "stream"),
      is_stopping ? "three quarters of " : "", format_duration(shutdown_.get_timeout()),
      is_stopping ? ""
                  : ": a filter holds or dropped them, and another process keeps its input open",
      describe_records());
}

void AckTracker::wait_for_final_acks(const AckCallback& on_acks) {
  const Clock::time_point attach_deadline = get_time_() + first_sink_timeout;
  for (;;) {
    wait_while_sink_commits(on_acks);
    if (is_fully_acked()) return send_final_report();
    if (sink_.connection_state == ConnectionState::disconnected) {
      return log::debug("the sink disconnected with {} unacknowledged; the next run replays {}",
                        format_count(unacked_positions_.size(), "stream"), describe_records());
    }
    if (has_sink()) throw_missing_acks();
    if (has_reached_deadline(attach_deadline)) return report_missing_sink();
    wait_until_(std::min(attach_deadline, shutdown_.get_deadline(ShutdownPhase::pipeline)));
  }
}

void AckTracker::send_final_report() {
  if (!has_sink() || !backlog_provider_ || sink_.backlog_group_id == 0) return;
  BacklogReport report = backlog_provider_();
  // A shutdown may have left input unread.
  report.is_final = !shutdown_.is_requested() && !report.has_other_input;
  transport_->send_backlog_report(report, true);
}

void AckTracker::report_missing_sink() {
  if (std::exchange(has_reported_missing_sink_, true)) return;
  log::warning(
      "no sink acknowledges {}, so no checkpoint is saved and the next run replays them; unless a "
      "later stage has failed, end the pipeline in hdfs-bucket, kafka-put, ev-spool or ev-cat "
      "--ack",
      describe_records());
}

std::string AckTracker::describe_records() const {
  return branch_name_.empty() ? "these records" : "the records for " + branch_name_;
}

}  // namespace runnel
