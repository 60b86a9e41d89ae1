#include "common/metrics/metric.hpp"

#include <fmt/format.h>

#include "common/metrics/record_counters.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel::test {
namespace {

std::string format_samples(const MetricRegistry& registry) {
  std::string text;
  for (const MetricSample& sample : registry.read_samples()) {
    text += fmt::format("{}={} ", sample.name, sample.value);
  }
  return text;
}

}  // namespace

TEST_CASE("a registry samples the metrics that have a value, in order of registration") {
  MetricRegistry registry;
  registry.register_gauge({"depth", ""}).set_value(7);
  registry.register_age_gauge({"unset_age_seconds", ""});
  Counter& counter = registry.register_counter({"calls_total", ""});
  counter.add_count();
  counter.add_count(2);
  {
    const CallbackMetric lag(registry, {"lag", ""}, [] { return 1.5; });
    CHECK(format_samples(registry) == "depth=7 calls_total=3 lag=1.5 ");
  }
  CHECK(format_samples(registry) == "depth=7 calls_total=3 ");
}

TEST_CASE("record counters update only their own registry") {
  MetricRegistry registry;
  MetricRegistry other_registry;
  RecordCounters counters(registry);
  const RecordCounters other_counters(other_registry);
  for (int i = 0; i < 3; ++i) counters.count_received();
  counters.count_passed("");
  counters.count_passed("tool: reason");
  counters.count_dropped();
  CHECK(format_samples(registry) ==
        "records_in_total=3 records_out_total=2 records_marked_total=1 records_dropped_total=1 "
        "records_withheld_total=0 ");
  CHECK(format_samples(other_registry) ==
        "records_in_total=0 records_out_total=0 records_marked_total=0 records_dropped_total=0 "
        "records_withheld_total=0 ");
}

}  // namespace runnel::test
