#include "common/relay/backlog_report_proxy.hpp"

namespace runnel::relay {
namespace {

uint64_t get_backlog_group_id(Branch& branch) {
  return branch.get_ack_tracker() != nullptr
             ? branch.get_ack_tracker()->get_sink_state().backlog_group_id
             : 0;
}

}  // namespace

void BacklogReportProxy::process_requests(bool may_request) {
  forward_reports();
  if (!may_request || client_.has_pending_requests()) return;
  for (Branch& branch : branches_) {
    if (get_backlog_group_id(branch) != 0 && branch.get_ack_tracker()->take_backlog_request())
      requesters_.push_back(&branch);
  }
  if (requesters_.empty()) return;
  client_.request_reports();
  forward_reports();  // no request is pending if the source has exited
}

void BacklogReportProxy::forward_final_reports() {
  const auto uses_reports = [](Branch& branch) {
    return get_backlog_group_id(branch) != 0 && branch.get_ack_tracker()->has_sink();
  };
  if (std::ranges::none_of(branches_, uses_reports)) return;
  const auto deadline = client_.get_final_report_deadline();
  client_.wait_for_reports(deadline);
  client_.request_reports();
  client_.wait_for_reports(deadline);
  forward_reports();
}

void BacklogReportProxy::forward_reports() {
  if (client_.has_pending_requests()) return;
  const std::vector<BacklogReport> reports = client_.take_reports();
  const std::vector<Branch*> requesters = std::exchange(requesters_, {});
  for (Branch& branch : branches_) {
    const bool has_requested = std::ranges::find(requesters, &branch) != requesters.end();
    if (has_requested && reports.empty()) branch.get_ack_tracker()->forward_backlog_report({});
    for (const BacklogReport& report : reports) {
      if (has_requested || (report.is_final && get_backlog_group_id(branch) != 0))
        branch.get_ack_tracker()->forward_backlog_report(
            branch.get_streams().translate_report(report));
    }
  }
}

void BacklogReportProxy::check_distinct_roots() {
  std::map<uint64_t, const Branch*> branches_by_group_id;
  for (Branch& branch : branches_) {
    if (get_backlog_group_id(branch) == 0) continue;
    const Branch* const first =
        branches_by_group_id.emplace(get_backlog_group_id(branch), &branch).first->second;
    if (first == &branch) continue;
    throw UsageError(
        "{} and {} write to the same root with --complete-after; use a separate root for each, or "
        "one hdfs-bucket with a header in its path",
        first->get_name(), branch.get_name());
  }
}

}  // namespace runnel::relay
