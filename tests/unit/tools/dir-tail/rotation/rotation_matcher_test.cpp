// Renames, truncations and copies. The start and the end of streams are in
// stream_lifetime_test.cpp.
#include "tools/dir-tail/rotation/rotation_matcher.hpp"

#include <sstream>

#include "tests/support/property.hpp"
#include "tests/unit/tools/dir-tail/rotation/tail_simulation.hpp"

namespace runnel::dir_tail {
namespace {

using namespace std::chrono_literals;

// The rotation happens while dir-tail runs or is stopped, and the rotated name matches the glob or
// does not. The outcome must be the same in all four cases.
struct RotationFixture : TailSimulation {
  bool is_stopped = GENERATE(false, true);

  RotationFixture() { glob = GENERATE("/log/app.log*", "/log/app.log"); }

  // Reads what the test has written so far. The rotation comes next.
  void read_before_rotation() {
    scan_and_read();
    if (is_stopped) restart_process();
  }

  // Returns whether further scans and a restart neither emit a line nor lose a stream.
  bool is_stable() {
    const bool is_idle = scan_and_read().empty() && result.losses.empty();
    restart_process();
    return is_idle && scan_and_read().empty() && result.losses.empty();
  }
};

// Returns a line that is longer than the head of a fingerprint.
std::string make_long_line() { return std::string(Fingerprint::sample_size + 100, 'x') + "\n"; }

}  // namespace

TEST_CASE_METHOD(RotationFixture, "a stream follows its file through a rename") {
  disk.append_text("/log/app.log", "a\n");
  read_before_rotation();
  disk.rename_file("/log/app.log", "/log/app.log.1");
  disk.append_text("/log/app.log.1", "b\n");
  disk.append_text("/log/app.log", "c\n");
  CHECK(scan_and_read() == "1:b 2:c");
  CHECK(result.needs_checkpoint);
  CHECK(result.losses.empty());
  CHECK(is_stable());
}

TEST_CASE_METHOD(TailSimulation, "an old rotation that is only the banner is not the copy") {
  glob = "/log/app.log";
  disk.append_text("/log/app.log.2", "banner\n");
  disk.append_text("/log/app.log", "banner\na\n");
  scan_and_read();
  disk.append_text("/log/app.log", "b\n");
  disk.copy_file("/log/app.log", "/log/app.log.1");
  disk.write_file("/log/app.log", "");
  CHECK(scan_and_read() == "1:b");
  CHECK(result.losses.empty());
}

TEST_CASE_METHOD(TailSimulation, "a file stays open while its directory is unreadable") {
  glob = "/log/app.log";
  disk.append_text("/log/app.log", "a\n");
  scan_and_read();
  for (int minute = 0; minute < 3; ++minute) {
    disk.advance_time(61s);
    match_rotations(tracked, {{}, {{"/log", "denied"}}, disk.get_time(), disk.get_wall_time()},
                    disk, options);
  }
  disk.append_text("/log/app.log", "b\n");
  disk.rename_file("/log/app.log", "/log/app.log.1");
  CHECK(scan_and_read() == "1:b");
}

TEST_CASE_METHOD(RotationFixture, "after a copytruncate the stream continues in the copy") {
  disk.append_text("/log/app.log", "a\n");
  read_before_rotation();
  disk.append_text("/log/app.log", "b\n");
  disk.copy_file("/log/app.log", "/log/app.log.1");
  disk.write_file("/log/app.log", "c-is-longer\n");
  CHECK(scan_and_read() == "1:b 2:c-is-longer");
  CHECK(describe_streams() == "1=app.log.1 2=app.log");
  CHECK(is_stable());
}

TEST_CASE_METHOD(RotationFixture, "a rewritten file without a copy starts a new stream") {
  disk.append_text("/log/app.log", "old-1\nold-2\n");
  read_before_rotation();
  const std::string contents = GENERATE("n\n", "new-1-new-2\n", "longer-than-the-old-file\n");
  disk.write_file("/log/app.log", contents);
  CHECK(scan_and_read() + "\n" == "2:" + contents);
  CHECK(result.vanished_paths == std::vector<std::string>{"/log/app.log"});
  CHECK(result.losses.empty());
}

TEST_CASE_METHOD(RotationFixture, "the tail of the fingerprint detects a rewrite after the head") {
  disk.append_text("/log/app.log", make_long_line() + "old\n");
  read_before_rotation();
  disk.write_file("/log/app.log", make_long_line() + "new\n");
  CHECK(scan_and_read().ends_with("x 2:new"));
  CHECK(describe_streams() == "2=app.log");
}

TEST_CASE_METHOD(RotationFixture, "a file that is truncated to a prefix starts a new stream") {
  disk.append_text("/log/app.log", make_long_line() + "old\n");
  read_before_rotation();
  disk.write_file("/log/app.log", make_long_line());
  CHECK(scan_and_read().starts_with("2:xxx"));
  CHECK(result.vanished_paths.size() == 1);
}

TEST_CASE_METHOD(RotationFixture, "a copy that lacks the last lines read is not read again") {
  disk.append_text("/log/app.log", make_long_line());
  disk.copy_file("/log/app.log", "/log/app.log.1");
  disk.append_text("/log/app.log", "between-copy-and-truncation\n");
  disk.rename_file("/log/app.log.1", "/tmp/hidden");
  read_before_rotation();
  disk.rename_file("/tmp/hidden", "/log/app.log.1");
  disk.write_file("/log/app.log", "new\n");
  CHECK(scan_and_read() == "2:new");
  CHECK(tracked.files.front().get_checkpoint().final_size == make_long_line().size());
  CHECK(is_stable());
}

TEST_CASE_METHOD(RotationFixture, "a file that is replaced by a longer copy keeps its stream") {
  disk.append_text("/log/app.log", "a\n");
  read_before_rotation();
  disk.write_file("/log/.draft", "a\nb\n");
  disk.rename_file("/log/.draft", "/log/app.log");
  CHECK(scan_and_read() == "1:b");
  CHECK(tracked.files.front().get_checkpoint().inode == disk.get_inode("/log/app.log"));
  CHECK(is_stable());
}

TEST_CASE_METHOD(RotationFixture, "the middle file of two rotations between scans is read") {
  disk.append_text("/log/app.log.9", "older-than-the-tracked-file\n");
  disk.rename_file("/log/app.log.9", "/tmp/hidden");
  disk.append_text("/log/app.log", "first\n");
  read_before_rotation();
  if (glob == "/log/app.log") disk.rename_file("/tmp/hidden", "/log/app.log.9");
  disk.append_text("/log/app-errors.log", "another-log\n");
  disk.rename_file("/log/app.log", "/log/app.log.2");
  disk.append_text("/log/app.log", "middle\n");
  disk.rename_file("/log/app.log", "/log/app.log.1");
  disk.append_text("/log/app.log", "last\n");
  CHECK(scan_and_read() == "2:middle 3:last");
  CHECK(is_stable());
}

TEST_CASE_METHOD(TailSimulation, "a scan without changes needs no checkpoint and opens no file") {
  disk.append_text("/log/app.log", "a\n");
  CHECK(scan_and_read() == "1:a");
  CHECK(result.needs_checkpoint);
  CHECK(result.new_files.size() == 1);
  const size_t open_count = disk.get_open_count();
  disk.append_text("/log/app.log", "b\n");
  CHECK(scan_and_read() == "1:b");
  CHECK_FALSE(result.needs_checkpoint);
  CHECK(disk.get_open_count() == open_count);
}

TEST_CASE_METHOD(TailSimulation, "two files that swap names keep their streams") {
  disk.append_text("/log/app.log", "a\n");
  disk.append_text("/log/app.log.1", "b\n");
  scan_and_read();
  if (GENERATE(false, true)) restart_process();
  disk.rename_file("/log/app.log", "/log/temporary");
  disk.rename_file("/log/app.log.1", "/log/app.log");
  disk.rename_file("/log/temporary", "/log/app.log.1");
  CHECK(scan_and_read().empty());
  CHECK(describe_streams() == "1=app.log.1 2=app.log");
  CHECK(result.needs_checkpoint);
}

TEST_CASE_METHOD(TailSimulation, "a copy is deferred until the original is truncated") {
  disk.append_text("/log/app.log", "a\n");
  scan_and_read();
  disk.append_text("/log/app.log", "b\n");
  disk.write_file("/log/app.log.1", "a");  // the copy is in progress
  CHECK(scan_and_read() == "1:b");
  disk.copy_file("/log/app.log", "/log/app.log.1");
  disk.advance_time(1h);
  CHECK(scan_and_read().empty());
  CHECK(describe_streams() == "1=app.log");
  disk.write_file("/log/app.log", "");
  CHECK(scan_and_read().empty());
  CHECK(describe_streams() == "1=app.log.1");
}

TEST_CASE_METHOD(TailSimulation, "a deferred file starts a stream once it differs") {
  disk.append_text("/log/app.log", "banner\na\n");
  disk.append_text("/log/app.log.1", "banner\n");
  CHECK(scan_and_read() == "1:banner 1:a");
  disk.append_text("/log/app.log.1", "b\n");
  CHECK(scan_and_read() == "2:banner 2:b");
}

TEST_CASE_METHOD(TailSimulation, "a copy with an unrelated name is deferred for three seconds") {
  glob = "/log/*";
  disk.append_text("/log/app.log", "banner\n");
  disk.append_text("/log/web.log", "banner\n");
  SECTION("while following") {
    CHECK(scan_and_read() == "1:banner");
    disk.advance_time(2s);
    CHECK(scan_and_read().empty());
    disk.advance_time(1s);
    CHECK(scan_and_read() == "2:banner");
  }
  SECTION("but not with --once") {
    options.is_once = true;
    CHECK(scan_and_read() == "1:banner 2:banner");
  }
}

TEST_CASE_METHOD(TailSimulation, "a copy that ends inside the head is matched by the prefix") {
  disk.append_text("/log/app.log", "1\n2\n");
  scan_and_read();
  disk.copy_file("/log/app.log", "/log/app.log.1");
  disk.append_text("/log/app.log", "3\n");
  CHECK(scan_and_read() == "1:3");
  disk.write_file("/log/app.log", "new\n");
  SECTION("while running") { CHECK(scan_and_read() == "2:new"); }
  SECTION("but is read again after a restart, which discards the prefix") {
    restart_process();
    CHECK(scan_and_read() == "2:1 2:2 3:new");
  }
}

TEST_CASE_METHOD(TailSimulation, "a short copy that grows starts a new stream") {
  disk.append_text("/log/app.log", "1\n");
  scan_and_read();
  disk.copy_file("/log/app.log", "/log/app.log.1");
  disk.append_text("/log/app.log", "2\n");
  CHECK(scan_and_read() == "1:2");
  disk.write_file("/log/app.log", "");
  CHECK(scan_and_read().empty());
  // Position 4 of stream 1 already identifies the line "2".
  disk.append_text("/log/app.log.1", "3\n");
  CHECK(scan_and_read() == "2:1 2:3");
}

TEST_CASE_METHOD(TailSimulation, "a copy in another directory is found only through a glob") {
  disk.append_text("/log/live/app.log", "a\n");
  const bool matches_copy = GENERATE(false, true);
  glob = matches_copy ? "/log/*/*" : "/log/live/*";
  scan_and_read();
  disk.append_text("/log/live/app.log", "b\n");
  disk.copy_file("/log/live/app.log", "/log/old/unrelated");
  disk.write_file("/log/live/app.log", "");
  CHECK(scan_and_read() == (matches_copy ? "1:b" : ""));
  CHECK(result.vanished_paths.size() == (matches_copy ? 0 : 1));
}

TEST_CASE_METHOD(TailSimulation,
                 "a sibling that matches no glob needs a rotated name or the inode") {
  disk.append_text("/log/app.log", "a\n");
  scan_and_read();
  restart_process();
  disk.append_text("/log/app.log", "b\n");
  SECTION("a renamed file has the inode") {
    disk.rename_file("/log/app.log", "/log/unrelated");
    CHECK(scan_and_read() == "1:b");
  }
  SECTION("a copy has neither") {
    disk.copy_file("/log/app.log", "/log/unrelated");
    disk.remove_file("/log/app.log");
    CHECK(scan_and_read().empty());
    CHECK(result.vanished_paths.size() == 1);
  }
}

TEST_CASE_METHOD(TailSimulation, "a stream cannot claim the file of another stream as its copy") {
  glob = "/log/*";
  options.is_once = true;
  disk.append_text("/log/a.log", "same\n");
  disk.append_text("/log/b.log", "same\n");
  CHECK(scan_and_read() == "1:same 2:same");
  if (GENERATE(false, true)) restart_process();
  disk.write_file("/log/a.log", "");
  disk.append_text("/log/b.log", "more\n");
  CHECK(scan_and_read() == "2:more");
  CHECK(describe_streams() == "2=b.log");
}

TEST_CASE_METHOD(TailSimulation, "a reused inode with other content starts a new stream") {
  disk.append_text("/log/app.log", "old\n");
  scan_and_read();
  restart_process();
  const uint64_t inode = disk.get_inode("/log/app.log");
  disk.remove_file("/log/app.log");
  disk.append_text("/log/app.log", "new\nnewer\n");
  REQUIRE(disk.get_inode("/log/app.log") == inode);
  CHECK(scan_and_read() == "2:new 2:newer");
}

TEST_CASE_METHOD(TailSimulation, "with --no-copies, content never identifies a file") {
  options.expects_copies = false;
  options.is_once = true;  // discards the checkpoint of a missing file at once
  disk.append_text("/log/app.log", "same\n");
  disk.append_text("/log/app.log.1", "same\n");
  CHECK(scan_and_read() == "1:same 2:same");
  restart_process();
  disk.rename_file("/log/app.log.1", "/log/app.log.2");
  CHECK(scan_and_read().empty());
  CHECK(result.vanished_paths.empty());
  CHECK(describe_streams() == "1=app.log 2=app.log.2");
  restart_process();
  disk.remove_file("/log/app.log");
  disk.append_text("/log/app.log", "same\n");  // with the same inode
  CHECK(scan_and_read() == "3:same");
}

TEST_CASE_METHOD(TailSimulation, "the search for copies opens each candidate once") {
  constexpr size_t file_count = 20;
  glob = "/log/*";
  for (size_t i = 0; i < file_count; ++i) {
    disk.write_file(fmt::format("/log/{}", i), fmt::format("old-{}\n", i));
  }
  scan_and_read();
  for (size_t i = 0; i < file_count; ++i) {
    disk.write_file(fmt::format("/log/{}", i), fmt::format("rewritten-{}\n", i));
  }
  const size_t open_count = disk.get_open_count();
  scan_files();
  CHECK(result.vanished_paths.size() == file_count);
  // By inode among the matches, by inode among the siblings, as a candidate, and as a new stream.
  CHECK(disk.get_open_count() - open_count == 4 * file_count);
}

TEST_CASE_METHOD(TailSimulation, "a copy is deferred even if its original is new and more recent") {
  disk.append_text("/log/app.log", "a\n");
  disk.copy_file("/log/app.log", "/log/app.log.1");
  disk.append_text("/log/app.log", "b\n");
  CHECK(scan_and_read() == "1:a 1:b");
  disk.write_file("/log/app.log", "");
  CHECK(scan_and_read().empty());
}

TEST_CASE_METHOD(TailSimulation, "a shorter file with the same banner is not a copy") {
  glob = "/log/*";
  disk.append_text("/log/day.csv", make_long_line() + "first-row\nsecond-row\n");
  scan_and_read();
  if (GENERATE(false, true)) restart_process();
  disk.append_text(GENERATE("/log/other.csv", "/log/day-2.csv"), make_long_line() + "row\n");
  disk.remove_file("/log/day.csv");
  CHECK(scan_and_read().ends_with("x 2:row"));
}

TEST_CASE_METHOD(TailSimulation, "a new file with the bytes of a deleted one is read or reported") {
  glob = "/log/*";
  disk.append_text("/log/a.log", "same\n");
  scan_and_read();
  restart_process();
  disk.remove_file("/log/a.log");
  const bool has_same_name = GENERATE(false, true);
  disk.append_text(has_same_name ? "/log/a.log" : "/log/b.log", "same\n");
  CHECK(scan_and_read() == (has_same_name ? "" : "2:same"));
  CHECK(result.doubtful_copies.size() == (has_same_name ? 1 : 0));
}

TEST_CASE("each line is read exactly once through any sequence of rotations and restarts") {
  test::check_property([] {
    TailSimulation simulation;
    MemoryFileSystem& disk = simulation.disk;
    std::multiset<std::string> written_lines;
    std::multiset<std::string> read_lines;
    const auto collect_lines = [&] {
      std::istringstream entries(simulation.scan_and_read());
      for (std::string entry; entries >> entry;)
        read_lines.insert(entry.substr(entry.find(':') + 1));
      test::expect_true(simulation.result.losses.empty(), "no stream is lost");
    };
    const auto append_line = [&] {
      const std::string line = fmt::format("line-{}", written_lines.size());
      disk.append_text("/log/app.log", line + "\n");
      written_lines.insert(line);
    };

    append_line();
    for (int64_t step = test::generate_number(1, 30); step > 0; --step) {
      const std::string rotated_path = fmt::format("/log/app.log.{}", step);
      const std::string action =
          test::pick_choice({"append", "scan", "restart", "rename", "copy", "copy and scan"});
      if (action == "restart") simulation.restart_process();
      if (action == "rename") disk.rename_file("/log/app.log", rotated_path);
      if (action == "scan") collect_lines();
      if (action.starts_with("copy")) {
        disk.copy_file("/log/app.log", rotated_path);
        if (action == "copy and scan") collect_lines();
        disk.write_file("/log/app.log", "");
      }
      if (action != "scan" && action != "restart") append_line();
      disk.advance_time(Duration(test::generate_number(0, 5000)));
    }
    collect_lines();
    test::expect_equal(fmt::format("{}", fmt::join(read_lines, " ")),
                       fmt::format("{}", fmt::join(written_lines, " ")));
  });
}

}  // namespace runnel::dir_tail
