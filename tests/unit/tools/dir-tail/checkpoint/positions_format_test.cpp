#include "tools/dir-tail/checkpoint/positions_format.hpp"

#include "common/base/error.hpp"
#include "tests/support/property.hpp"
#include "tools/dir-tail/checkpoint/stream_retirer.hpp"

namespace runnel::dir_tail {
namespace {

FileCheckpoint make_checkpoint(std::string path) {
  return {.state = FileState::closed,
          .closed_epoch_seconds = 1,
          .device = 2,
          .inode = 3,
          .birth_time = 4,
          .acked_position = 5,
          .known_size = 20,
          .modification_time = {-6, 7},
          .compressed_size = 12,
          .fingerprint = {{0, 20, 8}, {0, 10, 9}, {{{1, 2, 3}}}},
          .path = std::move(path),
          .log_path = "/log/a b",
          .ranges = {{0xA, 0, 10, 11}},
          .cuts = {10}};
}

ScanCheckpoint make_scan_checkpoint() { return {{8, 9}, {{"/log/empty log", 10}}, {"/log/other"}}; }

}  // namespace

TEST_CASE("a snapshot of positions is parsed unchanged, or rejected after any edit") {
  test::check_property([] {
    const FileCheckpoint checkpoint = make_checkpoint(test::generate_bytes());
    const std::string text(
        PositionsFormatter().format_snapshot(7, make_scan_checkpoint(), {0xB}, {{&checkpoint}}));
    const std::string edited = test::mutate_text(text, {"1", "0", " ", "\n", "end\n"});
    try {
      const StoredPositions stored = parse_positions(edited, "pos");
      test::expect_true(stored.checkpoints == std::vector{checkpoint},
                        "the checkpoint is the same");
      test::expect_true(stored.source_id == 7 && stored.scan == make_scan_checkpoint() &&
                            stored.streams == std::set<StreamId>{0xA, 0xB},
                        "the ids are the same");
    } catch (const FatalError&) {
      test::expect_true(edited != text, "only an edited snapshot is rejected");
    }
  });
}

TEST_CASE("a journal that is torn at any byte keeps its complete lines") {
  const FileCheckpoint checkpoint = make_checkpoint("/log/app.log");
  PositionsFormatter formatter;
  std::string text(formatter.format_snapshot(7, make_scan_checkpoint(), {}, {{&checkpoint}}));
  const size_t snapshot_size = text.size();
  text += formatter.format_journal_entry(0, EmittedRange{0xC, 10, 20, 1}, std::nullopt);
  const size_t first_entry_end = text.size();
  text += formatter.format_journal_entry(0, EmittedRange{0xC, 10, 30, 2}, std::nullopt);
  for (size_t size = snapshot_size; size < text.size(); ++size) {
    const StoredPositions stored = parse_positions(text.substr(0, size), "pos");
    CHECK(stored.checkpoints.at(0).ranges.back().end == (size < first_entry_end ? 10U : 20U));
    CHECK(stored.damaged_line_number == 0);
  }
  const FileCheckpoint extended = parse_positions(text, "pos").checkpoints.at(0);
  CHECK(extended.ranges == std::vector<EmittedRange>{{0xA, 0, 10, 11}, {0xC, 10, 30, 2}});
  CHECK(extended.known_size == 30);
  text.replace(text.rfind(" 30 "), 4, " 99 ");
  CHECK(parse_positions(text, "pos").checkpoints.at(0).ranges.back().end == 20);
  CHECK(parse_positions(text, "pos").damaged_line_number > 0);
}

TEST_CASE("the checksum of an emitted range is CRC-64/XZ, however its bytes are appended") {
  EmittedRange range;
  range.append_bytes("1234");
  range.append_bytes("56789");
  CHECK(range.checksum == 0x995DC9BBDF1939FA);
}

TEST_CASE("an unused stream is retired once, and is stored until a sink has attached") {
  StreamRetirer retirer;
  retirer.add_stream(1);
  retirer.add_stream(2);
  CHECK(retirer.take_unused_streams({2}) == std::vector<StreamId>{1});
  CHECK(retirer.take_unused_streams({2}).empty());
  CHECK(retirer.get_streams().size() == 2);
  CHECK(retirer.evict_retired_streams());
  CHECK(retirer.get_streams() == std::set<StreamId>{2});
}

}  // namespace runnel::dir_tail
