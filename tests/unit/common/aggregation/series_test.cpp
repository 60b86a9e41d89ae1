#include "common/aggregation/group_aggregator.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel {

TEST_CASE("a full table of series makes room only by removing groups that were idle for an hour") {
  constexpr int64_t minute = 60'000;
  GroupAggregator aggregator({"app"}, 2, GroupAggregator::Mode::series);
  const auto add_app_record = [&](std::string_view app, int64_t now_millis) {
    Record record;
    record.add_header("app", app);
    aggregator.add_record(record, now_millis, 0);
  };
  add_app_record("idle", minute);
  add_app_record("busy", minute);
  add_app_record("new", 59 * minute);
  add_app_record("busy", 59 * minute);
  CHECK(aggregator.get_remainder().events == 1);
  add_app_record("new", 62 * minute);
  CHECK(aggregator.get_remainder().events == 1);
  REQUIRE(aggregator.get_groups().size() == 2);
  for (const auto& [key, group] : aggregator.get_groups())
    CHECK(group.events == (group.values.front() == "busy" ? 2U : 1U));
  CHECK(aggregator.get_totals().events == 5);
}

}  // namespace runnel
