#include "tools/hdfs-bucket/commit/commit_entry.hpp"

#include "common/base/error.hpp"
#include "tests/support/property.hpp"

namespace runnel::hdfs_bucket {

using namespace test;

TEST_CASE("an entry round-trips, and a corrupt one is rejected or parses without a crash") {
  check_property([] {
    const StreamId stream = generate_number(0, INT64_MAX - 1);
    const CommitEntry entry{
        {{stream, 5}}, {{stream, 99}}, {{"u", generate_text({"a", " ", "\n", "\\", "n"})}}, {"d"}};
    const std::string text = entry.serialize_entry();
    expect_true(CommitEntry::parse_entry(text, "f").publishes == entry.publishes, text);
    expect_true(throws_error_containing(
                    "cannot parse f, line ",
                    [&] {
                      CommitEntry::parse_entry(
                          text.substr(0, generate_number(0, std::ssize(text) - 1)), "f");
                    }),
                text);
    try {
      CommitEntry::parse_entry(mutate_text(text, {"\n", " ", "x", "end"}), "f");
    } catch (const FatalError& error) {
      expect_true(std::string_view(error.what()).starts_with("cannot parse f, line "),
                  error.what());
    }
  });
}

TEST_CASE("the watermarks and the known sources of an entry round-trip") {
  CommitEntry entry;
  check_property([&] {
    entry.watermarks = {
        {{7, {generate_number(0, INT64_MAX - 1), 6}}},
        {{UINT64_MAX, {1, 2, generate_bytes(), generate_bytes(), generate_bytes()}}},
        {{generate_bytes(), 3}},
        4,
        5,
        {{8, 9}}};
    const std::string text = entry.serialize_entry();
    expect_true(text.starts_with("runnel-commit 3\n") &&
                    CommitEntry::parse_entry(text, "f").watermarks == entry.watermarks,
                text);
  });
}

TEST_CASE("a lagging stream in a version 2 entry has the earlier of its last two event times") {
  const CommitEntry entry = CommitEntry::parse_entry("runnel-commit 2\ntime 7 900 100\nend\n", "f");
  CHECK(entry.version == 2);
  CHECK(entry.watermarks.stream_times.at(7) == StreamEventTimes{100, 100});
}

TEST_CASE("an entry of a newer version, or with a description of no source, is rejected") {
  for (const char* text : {"runnel-commit 10\nend\n", "runnel-commit 3\nslowest 7 a\nend\n"})
    CHECK(throws_error_containing("newer Runnel", [&] { CommitEntry::parse_entry(text, "f"); }));
}

}  // namespace runnel::hdfs_bucket
