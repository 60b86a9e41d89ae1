#include "common/process/stage_context.hpp"
#include "tests/support/log_capture.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel::test {
namespace {

using namespace std::chrono_literals;

struct ReportFixture {
  // The mark summary is scheduled from the construction of `context`.
  Clock::time_point start = Clock::now();
  StageContext context;
  LogCapture log;

  bool has_logged(std::string_view text) const {
    return log.get_text().find(text) != std::string::npos;
  }
  double read_metric(std::string_view name) const {
    const std::vector<MetricSample> samples = context.metrics.read_samples();
    return std::ranges::find(samples, name, &MetricSample::name)->value;
  }
};

}  // namespace

TEST_CASE_METHOD(ReportFixture, "a loss is logged at once, and its repeats are summed") {
  for (const uint64_t amount : {1, 20, 300})
    context.data_loss.report_loss({"port 514", amount, "datagram", "overflow"}, start);
  context.data_loss.log_pending_losses(start + 9s);
  CHECK(log.count_lines() == 1);
  CHECK(has_logged("lost 1 datagram of port 514: overflow"));
  CHECK(read_metric("data_loss_total") == 321);
  context.data_loss.log_pending_losses(start + 10s);
  CHECK(has_logged("lost 320 datagrams of port 514: overflow"));
  context.data_loss.log_pending_losses(never);
  CHECK(log.count_lines() == 2);
}

TEST_CASE_METHOD(ReportFixture, "a loss of an unknown number of records counts as one") {
  context.data_loss.report_loss({"a", 4096, "byte", "deleted"}, start);
  context.data_loss.report_loss({.source = "b", .cause = "deleted"}, start);
  CHECK(has_logged("lost an unknown number of records of b: deleted"));
  CHECK(read_metric("data_loss_total") == 2);
}

TEST_CASE_METHOD(ReportFixture, "a wait is logged after 10 s, every 5 minutes, and at its end") {
  StallWatch watch(context.stalls);
  watch.begin_wait("broker 1", start);
  context.stalls.log_stalls(start + 9s);
  CHECK(log.count_lines() == 0);
  watch.begin_wait("broker 2; start it", start + 9s);
  for (const auto time : {10s, 12s, 309s}) context.stalls.log_stalls(start + time);
  CHECK(log.count_lines() == 1);
  CHECK(has_logged("warning: waiting for broker 2; start it (10s so far)"));
  CHECK(read_metric("stalled_seconds") == 309);
  context.stalls.log_stalls(start + 310s);
  CHECK(log.count_lines() == 2);
  watch.end_wait();
  context.stalls.log_stalls(start + 1h);
  CHECK(has_logged("no longer waiting for broker 2\n"));
  CHECK(read_metric("stalled_seconds") == 0);
}

TEST_CASE_METHOD(ReportFixture, "marks are summarized within a minute, without a further mark") {
  context.counters.count_passed("bad");
  context.counters.log_summary_if_due(start + 1min);
  for (int count = 0; count < 10'000; ++count) context.counters.count_passed("bad");
  context.counters.log_summary_if_due(start + 1min + 2s);
  CHECK(log.count_lines() == 1);
  context.counters.log_summary_if_due(start + 2min);
  CHECK(has_logged("10001 of 10001 records marked"));
  context.counters.log_summary_if_due(start + 1h);
  CHECK(log.count_lines() == 2);
}

}  // namespace runnel::test
