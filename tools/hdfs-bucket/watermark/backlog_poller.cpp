#include "tools/hdfs-bucket/watermark/backlog_poller.hpp"

#include <algorithm>
#include <ranges>

#include "common/base/environment.hpp"
#include "common/log/log.hpp"

namespace runnel::hdfs_bucket {

void BacklogPoller::start_polling(const WatermarkState& stored_state) {
  seen_source_ids_ = stored_state.get_source_ids();
  initial_watermarks_ = stored_state.source_watermarks;
  next_poll_time_ = start_time_ = Clock::now();
}

void BacklogPoller::handle_first_record(const Record& record, bool has_cursor) {
  has_seen_record_ = true;
  for (const uint64_t source_id : seen_source_ids_) client_.disconnect_from_source(source_id);
  pending_result_.reset();
  client_.take_reports();
  next_poll_time_ = Clock::now();  // so that other writers soon see this source's watermark
  if (!has_cursor && (record.find_header(header::partition) || record.find_header(header::file))) {
    cursorless_.ignore_event_times();
    log::warning(
        "the source sends no cursors and cannot report its backlog, so _SUCCESS waits until the "
        "input is idle or ends; use kafka-get -G, or dir-tail --positions");
  }
}

void BacklogPoller::poll_if_due(bool has_unpublished_cursorless_records) {
  if (Clock::now() < next_poll_time_) return;
  next_poll_time_ = Clock::now() + options_.get_poll_interval();
  const int64_t now_ms = clock_.read_epoch_millis();
  sampler_.close_interval(now_ms);
  if (pending_result_) return;  // the previous poll is incomplete, or its result was not taken
  pending_result_ = BacklogPollResult{now_ms, {}, has_seen_record_};
  last_request_time_ms_ = now_ms;
  if (!has_seen_record_) poll_expected_sources(*pending_result_);
  client_.request_reports();
  if (auto report = cursorless_.take_report(has_unpublished_cursorless_records)) {
    pending_result_->reports.push_back(std::move(*report));
  }
}

void BacklogPoller::poll_expected_sources(BacklogPollResult& poll_result) {
  for (const uint64_t source_id : seen_source_ids_) client_.connect_to_source(source_id);
  // If the root has never had a source that can report a backlog, a silent input is an idle one.
  if (seen_source_ids_.empty() && Clock::now() - start_time_ >= options_.complete_after)
    poll_result.reports.push_back({writer_id_});
}

// A source whose state was deleted has a new id, and nothing would ever update its old watermark.
void BacklogPoller::detect_replaced_source(BacklogReport& report) {
  if (report.source_id == writer_id_ || report.description.empty()) return;
  if (!seen_source_ids_.insert(report.source_id).second) return;
  for (const auto& [source_id, source] : initial_watermarks_) {
    if (source.description != report.description || source.host != get_host_name()) continue;
    // A running one is another source, such as a group of the same name in another cluster.
    if (AckSocket::connect_to_source(BacklogReport::get_source_address(source_id))) continue;
    log::info("{} has a new source id, whose watermark replaces that of {:016x}",
              report.description, source_id);
    report.former_source_ids.push_back(source_id);
  }
}

std::optional<BacklogPollResult> BacklogPoller::take_poll_result() {
  if (!pending_result_ || client_.has_pending_requests()) return std::nullopt;
  for (BacklogReport& report : client_.take_reports()) {
    pending_result_->reports.push_back(std::move(report));
  }
  auto poll_result = std::exchange(pending_result_, std::nullopt);
  if (poll_result->is_attached) {
    for (BacklogReport& report : poll_result->reports) detect_replaced_source(report);
  }
  return poll_result->reports.empty() ? std::nullopt : poll_result;
}

std::optional<BacklogPollResult> BacklogPoller::poll_final_reports() {
  const auto deadline = client_.get_final_report_deadline();
  client_.wait_for_reports(deadline);
  const int64_t now_ms = clock_.read_epoch_millis();
  std::vector<BacklogReport> previous_reports = client_.take_reports();
  client_.request_reports();
  client_.wait_for_reports(deadline);
  pending_result_ = BacklogPollResult{now_ms, client_.take_reports(), has_seen_record_};
  // A source that has exited cannot respond again, so its newest report stands. Unless that report
  // is final, it is valid only for the time of the last request, which preceded it.
  std::vector<BacklogReport>& reports = pending_result_->reports;
  for (BacklogReport& report : std::views::reverse(previous_reports)) {
    if (std::ranges::find(reports, report.source_id, &BacklogReport::source_id) != reports.end())
      continue;
    if (!report.is_final) pending_result_->request_time_ms = last_request_time_ms_;
    reports.push_back(std::move(report));
  }
  // If a signal has ended the input, more records may follow after a restart.
  if (auto report = cursorless_.build_final_report(); report && !shutdown_.is_requested()) {
    pending_result_->reports.push_back(std::move(*report));
  }
  return take_poll_result();
}

}  // namespace runnel::hdfs_bucket
