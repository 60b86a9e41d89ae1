#include "tools/ev-limit/limiter.hpp"

#include "tests/support/unit_test.hpp"

namespace runnel::ev_limit {
namespace {

constexpr int64_t start_millis = 1'781'481'600'000;

struct TestEvent {
  int64_t event_millis;  // both from `start_millis`
  int64_t read_millis;
  std::string_view origin = "a";
  std::string_view body = "text";
};

// Returns '+' for each kept event, and '-' for each dropped one.
std::string list_decisions(const LimitOptions& options, const std::vector<TestEvent>& events) {
  Limiter limiter(options);
  std::string decisions;
  for (const TestEvent& event : events) {
    Record record;
    record.add_header(header::timestamp, start_millis + event.event_millis);
    if (!event.origin.empty()) record.add_header(header::origin, event.origin);
    record.set_body(event.body);
    decisions += limiter.should_keep(record, start_millis + event.read_millis) ? '+' : '-';
  }
  return decisions;
}

}  // namespace

TEST_CASE("a rate applies to each group and each period of event time") {
  CHECK(list_decisions({.rate = 2}, {{0, 0}, {1, 1}, {2, 2}, {3, 3, "b"}, {1000, 4}}) == "++-++");
  CHECK(list_decisions({.rate = 1}, {{9000, 0}, {0, 0}, {9001, 0}, {1000, 0}, {1, 0}}) == "++-+-");
}

TEST_CASE("a sender whose clock has stopped still gets its rate") {
  CHECK(list_decisions({.rate = 1}, {{0, 0}, {0, 999}, {0, 1000}, {0, 1001}}) == "+-+-");
}

TEST_CASE("a sample keeps the first record of each group, and every nth after it") {
  CHECK(list_decisions({.sample_interval = 3}, {{0, 0}, {0, 0}, {0, 0, "b"}, {0, 0}, {0, 0}}) ==
        "+-+-+");
}

TEST_CASE("a repeat is dropped within the window of the record that was kept") {
  const LimitOptions options{.unique_template = "%{origin}", .window = Duration(1000)};
  CHECK(list_decisions(options, {{0, 0}, {999, 999}, {1000, 1000}, {1999, 1999}, {500, 1999}}) ==
        "+-+--");
  CHECK(list_decisions(options, {{0, 0, ""}, {0, 0, ""}}) == "++");
}

TEST_CASE("a record that the rate drops does not make a later one a repeat") {
  CHECK(list_decisions({.rate = 1, .unique_template = "%{@body}"},
                       {{0, 0, "a", "x"}, {1, 1, "a", "y"}, {1000, 1000, "a", "y"}}) == "+-+");
}

}  // namespace runnel::ev_limit
