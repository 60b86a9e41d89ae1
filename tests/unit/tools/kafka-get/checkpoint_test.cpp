#include "tools/kafka-get/checkpoint.hpp"

#include "tests/support/property.hpp"
#include "tools/kafka-get/group_history.hpp"

namespace runnel::kafka_get {

using namespace test;

namespace {

constexpr int64_t start_ms = 1'800'000'000'000;

Checkpoint generate_checkpoint() {
  Checkpoint checkpoint = Checkpoint::start_stream(generate_number(0, INT64_MAX - 1),
                                                   generate_number(0, int64_t{1} << 40), start_ms);
  checkpoint.topic_start = {start_ms, static_cast<int32_t>(generate_number(0, 100))};
  for (int64_t run = 0, run_count = generate_number(0, 100); run < run_count; ++run) {
    checkpoint.limit_offset += generate_number(1, 1'000'000);
    checkpoint.anchors.push_back({checkpoint.limit_offset - 1,
                                  static_cast<uint32_t>(generate_number(0, UINT32_MAX)),
                                  static_cast<int32_t>(generate_number(-1, 1000))});
    thin_anchors(checkpoint.anchors);
    checkpoint.renumber_from(checkpoint.limit_offset, start_ms + run * 86'400'000);
  }
  return checkpoint;
}

GroupOffset make_offset(TopicStart start) { return {0, Checkpoint{.topic_start = start}}; }

}  // namespace

TEST_CASE("commit metadata is valid only unchanged, and for its own log and offset") {
  check_property([] {
    const Checkpoint checkpoint = generate_checkpoint();
    const int64_t offset = checkpoint.acked_offset;
    const std::string metadata = checkpoint.format_metadata(7);
    expect_true(metadata.size() <= 4096, "it fits the broker's default limit");
    expect_true(Checkpoint::parse_metadata(metadata, 7, offset) == checkpoint, "it is parsed");
    expect_true(!Checkpoint::parse_metadata(metadata, 8, offset), "another log rejects it");
    expect_true(!Checkpoint::parse_metadata(metadata, 7, offset + 1), "another offset rejects it");
    const std::string mutated = mutate_text(metadata, {":", ",", ".", "0", "f", "-"});
    expect_true(mutated == metadata || !Checkpoint::parse_metadata(mutated, 7, offset),
                "a changed text is rejected");
  });
}

TEST_CASE("a takeover keeps the assigned positions, and numbers the rest above any earlier run") {
  Checkpoint checkpoint = Checkpoint::start_stream(1, 10, start_ms);
  checkpoint.limit_offset = 20;
  Checkpoint restored = checkpoint;
  checkpoint.renumber_from(20, start_ms + 1000);
  CHECK(checkpoint.get_position(19) == 20);
  CHECK(checkpoint.get_offset_after(15) == 15);
  CHECK(checkpoint.get_offset_after(1000) == 20);
  checkpoint.limit_offset = 1'000'000;
  CHECK(checkpoint.get_offset_after(checkpoint.get_position(30)) == 31);
  restored.renumber_from(20, start_ms + 2000);
  CHECK(restored.get_position(20) > checkpoint.get_limit_position());
}

TEST_CASE("positions rise after a rewind even if the clock goes back") {
  Checkpoint checkpoint = Checkpoint::start_stream(1, 0, start_ms);
  checkpoint.acked_offset = checkpoint.limit_offset = 100;
  checkpoint.rewind_to(40, start_ms - 1000);
  CHECK(checkpoint.get_position(40) == 101);
  CHECK(checkpoint.get_offset_after(100) == 40);
}

TEST_CASE("-o applies only to the partitions of a group's first run") {
  constexpr int64_t later_ms = start_ms + 3'600'000;
  GroupOffsets offsets{{{"a", 0}, {}}, {{"a", 1}, {}}, {{"b", 0}, {}}};
  CHECK(!infer_topic_start(offsets, "a", start_ms));
  offsets[{"a", 0}] = make_offset({start_ms, 2});
  CHECK(infer_topic_start(offsets, "a", later_ms) == TopicStart{start_ms, 2});
  CHECK(infer_topic_start(offsets, "b", start_ms + 1000) == TopicStart{start_ms + 1, INT32_MAX});
  CHECK(infer_topic_start(offsets, "b", later_ms) == TopicStart{later_ms, 0});
  offsets[{"a", 0}] = {5};
  CHECK(infer_topic_start(offsets, "a", later_ms) == TopicStart{0, 0});
}

TEST_CASE("the start times of topics give a group's earlier topic lists") {
  using Lists = std::vector<std::vector<std::string>>;
  GroupOffsets offsets{{{"a", 0}, {}}, {{"b", 0}, {5}}, {{"c", 0}, make_offset({start_ms, 0})}};
  CHECK(infer_earlier_topic_lists(offsets) == Lists{{"b"}, {"b", "c"}});
  offsets.erase({"a", 0});
  CHECK(infer_earlier_topic_lists(offsets) == Lists{{"b"}});
}

}  // namespace runnel::kafka_get
