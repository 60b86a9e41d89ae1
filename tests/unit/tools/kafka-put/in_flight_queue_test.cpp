#include "tools/kafka-put/in_flight_queue.hpp"

#include <fmt/format.h>

#include <array>
#include <map>
#include <set>

#include "tests/support/property.hpp"
#include "tools/kafka-put/retry_queue.hpp"

namespace runnel::test {
namespace {

using kafka_put::Entry;
using kafka_put::InFlightQueue;

Entry& add_entry(InFlightQueue& queue, std::string_view body, StreamPosition position = {}) {
  Record record;
  record.set_body(body);
  Entry& entry = queue.add_record(record);
  entry.position = position;
  return entry;
}

// Simulates a broker that fails each round with an entry of `invalid`. Returns the outcome of each
// entry, in the order of completion: its sequence number, followed by ! if it was rejected.
std::string deliver_in_rounds(kafka_put::RetryQueue& queue, const std::set<uint64_t>& invalid) {
  std::string outcomes;
  while (!queue.empty()) {
    std::vector<Entry*> batch;
    queue.send_round([&](Entry& entry) { return batch.emplace_back(&entry) != nullptr; });
    const bool has_failed = std::ranges::any_of(
        batch, [&](const Entry* entry) { return invalid.contains(entry->sequence_number); });
    for (Entry* entry : batch) {
      if (has_failed) {
        queue.add_failure(*entry, RD_KAFKA_RESP_ERR_INVALID_RECORD);
      } else {
        outcomes += fmt::format("{} ", entry->sequence_number);
      }
    }
    if (const auto failure = queue.finish_round())
      outcomes += fmt::format("{}! ", failure->entry->sequence_number);
  }
  return outcomes;
}

}  // namespace

TEST_CASE("a scattered queue is refilled only when nearly empty, unless a partition has stalled") {
  InFlightQueue queue;
  std::vector<Entry*> entries;
  while (!queue.is_full()) entries.push_back(&add_entry(queue, "body"));
  CHECK_FALSE(queue.should_drain());
  queue.enable_scattered_mode();
  CHECK_FALSE(queue.is_full());
  CHECK(queue.should_drain());
  queue.set_stalled(true);
  CHECK_FALSE(queue.should_drain());
  queue.set_stalled(false);
  for (Entry* entry : std::span(entries).subspan(entries.size() / 4)) queue.complete_entry(*entry);
  CHECK_FALSE(queue.should_drain());
}

TEST_CASE("a pending entry withholds later acks, but not their memory") {
  InFlightQueue queue;
  std::array<IncomingStream, 2> streams{};
  std::map<const IncomingStream*, uint64_t> acks;
  const auto release_entries = [&] {
    queue.release_completed_entries([&](StreamPosition ack) {
      REQUIRE(ack.position > acks[ack.stream]);
      acks[ack.stream] = ack.position;
    });
  };
  const std::string body(30'000, 'x');
  std::vector<Entry*> stalled;
  for (uint64_t position = 1; position <= 3000; ++position) {
    REQUIRE_FALSE(queue.is_full());
    Entry& entry = add_entry(queue, body, {&streams.at(position % 2), position});
    if (position % 1000 == 3) {
      stalled.push_back(&entry);
    } else {
      queue.complete_entry(entry);
    }
    release_entries();
  }
  const std::array<uint64_t, 4> expected_acks{2, 1002, 2002, 3000};
  for (size_t index = 0; index < stalled.size(); ++index) {
    CHECK(acks[streams.data()] == expected_acks.at(index));
    CHECK(queue.restore_record(*stalled[index]).get_body() == body);
    queue.complete_entry(*stalled[index]);
    release_entries();
  }
  CHECK(acks[streams.data()] == expected_acks.back());
}

TEST_CASE("failed batches are split until only the invalid entries are rejected, in order") {
  check_property([] {
    InFlightQueue entries;
    kafka_put::RetryQueue queue;
    std::set<uint64_t> invalid;
    std::string expected;
    for (int64_t count = generate_number(1, 60); count > 0; --count) {
      Entry& entry = add_entry(entries, "body");
      queue.hold_entry(entry);
      const bool is_invalid = generate_number(0, 9) == 9;
      if (is_invalid) invalid.insert(entry.sequence_number);
      expected += fmt::format("{}{} ", entry.sequence_number, is_invalid ? "!" : "");
    }
    expect_equal(deliver_in_rounds(queue, invalid), expected);
  });
}

}  // namespace runnel::test
