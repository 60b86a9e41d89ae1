#include <fmt/format.h>

#include "tests/support/unit_test.hpp"
#include "tests/unit/tools/ev-top/test_records.hpp"
#include "tools/ev-top/group_cells.hpp"
#include "tools/ev-top/ranking.hpp"

namespace runnel::ev_top {
namespace {

std::string get_top_origin(const GroupAggregator& aggregator, SortKey sort_key) {
  return rank_groups(aggregator, sort_key).front().group->values.front();
}

}  // namespace

TEST_CASE("eviction keeps the senders with the most events and marks, however late they start") {
  GroupAggregator aggregator({"origin"}, 100);
  for (int i = 0; i < 20'000; ++i) {
    add_test_record(aggregator, fmt::format("once-{}", i), i % 50 == 0 ? "occasional error" : "");
    if (i < 5000) add_test_record(aggregator, fmt::format("early-{}", i % 80));
    if (i > 10'000 && i % 10 == 0) add_test_record(aggregator, "busy");
    if (i > 10'000 && i % 200 == 0) add_test_record(aggregator, "bad", "invalid input");
  }
  CHECK(aggregator.get_groups().size() <= 100);
  CHECK(get_top_origin(aggregator, SortKey::events) == "busy");
  CHECK(get_top_origin(aggregator, SortKey::marked) == "bad");
  GroupTotals sum = aggregator.get_evicted_totals();
  for (const auto& [key, group] : aggregator.get_groups()) sum += group;
  CHECK(sum.events == aggregator.get_totals().events);
  CHECK(sum.marked == aggregator.get_totals().marked);
}

TEST_CASE("the most frequent error is found among many, with a sample of that error") {
  GroupAggregator aggregator({"origin"});
  for (int i = 0; i < 1000; ++i) {
    add_test_record(aggregator, "a", fmt::format("rare {}", i));
    if (i > 100) add_test_record(aggregator, "a", "common", 0, "its sample");
  }
  const ErrorSummary& error_summary =
      aggregator.get_groups().begin()->second.error_summaries.front();
  CHECK(error_summary.text == "common");
  CHECK(error_summary.sample == "its sample");
}

TEST_CASE("a rate window returns zero for expired seconds and seconds without events") {
  RateWindow rate_window;
  for (const int64_t second : {1, 2, 2, 66, 66, 66}) rate_window.count_event(second);
  CHECK(rate_window.get_count(2) == 0);
  CHECK(rate_window.get_count(65) == 0);
  CHECK(rate_window.get_count(66) == 3);
  rate_window.count_event(67);
  CHECK(render_sparkline(rate_window, 69, 4) == " ▇▃ ");
  CHECK(compute_recent_rate(rate_window, 68) == 0.8);
}

}  // namespace runnel::ev_top
