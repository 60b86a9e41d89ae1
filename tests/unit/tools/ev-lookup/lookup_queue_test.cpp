#include "tools/ev-lookup/lookup_queue.hpp"

#include "common/base/error.hpp"
#include "tests/support/property.hpp"
#include "tools/ev-lookup/redis_url.hpp"

namespace runnel::ev_lookup {

using namespace test;

namespace {

void reply_to_request(LookupQueue& queue, bool is_hit, Clock::time_point now) {
  if (queue.is_awaiting_reply())
    queue.complete_request({is_hit ? queue.get_oldest_request().key : ""}, now);
}

// Each record's key is its index, and a hit's value is its key.
void check_finished_records(LookupQueue& queue, Duration retry_time, int64_t& taken_count) {
  while (const auto record = queue.take_record()) {
    expect_equal(record->key, std::to_string(taken_count++));
    const std::string values = record->result.value_or(LookupResult{"none"}).values;
    const bool is_final_miss =
        values.empty() && record->request_time >= record->arrival_time + retry_time;
    expect_true(values == record->key || is_final_miss,
                "its value, or a miss at the end of its retry time");
  }
}

}  // namespace

TEST_CASE("records leave in order with their own values, through misses and lost connections") {
  check_property([] {
    const Duration retry_time(generate_number(0, 1) * 100);
    LookupQueue queue(retry_time);
    Clock::time_point now;
    int64_t added_count = 0;
    int64_t taken_count = 0;
    for (int64_t step = generate_number(0, 60); step > 0 || !queue.empty(); --step) {
      const int64_t action = step > 0 ? generate_number(0, 4) : 1;
      if (action == 0)
        queue.add_record({.key = std::to_string(added_count++), .arrival_time = now});
      if (action == 1 || action == 2) reply_to_request(queue, action == 2, now);
      if (action == 3) queue.repeat_requests();
      now += Duration(step > 0 ? generate_number(0, 30) : 30);
      while (queue.start_request(now) != nullptr) {
      }
      check_finished_records(queue, retry_time, taken_count);
    }
    expect_true(taken_count == added_count, "every record");
  });
}

TEST_CASE("the waits of misses overlap, and the queue is bounded") {
  const Clock::time_point start;
  LookupQueue queue(Duration(1000));
  size_t count = 0;
  for (; !queue.is_full(); ++count) {
    queue.add_record({.line = std::string(64 * kibibyte, 'x'), .arrival_time = start});
    REQUIRE(queue.start_request(start) != nullptr);
    REQUIRE(!queue.complete_request({}, start));
  }
  CHECK(count <= LookupQueue::max_size / (64 * kibibyte));
  CHECK(queue.start_request(start) == nullptr);
  while (queue.start_request(start + Duration(1000)) != nullptr)
    queue.complete_request({}, start + Duration(1000));
  while (queue.take_record()) --count;
  CHECK(count == 0);
}

TEST_CASE("a Redis URL is parsed, or refused without quoting it") {
  const RedisUrl url = RedisUrl::parse_url("rediss://a%40b@[::1]:6380/2");
  CHECK((url.uses_tls && url.user == "a@b" && url.database == 2));
  CHECK(url.describe_server() == "Redis at [::1]:6380");
  check_property([] {
    const std::string text =
        mutate_text(pick_choice({"redis://u:secret@h:1/0", "h/0?password=secret", "redis://h:1/0"}),
                    {":", "@", "/", "[", "]", "9", "%"});
    try {
      expect_true(RedisUrl::parse_url(text).port > 0, "a port");
    } catch (const UsageError& error) {
      expect_true(std::string_view(error.what()).find("secret") == std::string_view::npos,
                  "no password");
    }
  });
}

}  // namespace runnel::ev_lookup
