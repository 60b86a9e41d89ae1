// Where the rotation matcher starts a stream, and when it closes a file or discards a checkpoint.
#include "tests/support/unit_test.hpp"
#include "tests/unit/tools/dir-tail/rotation/tail_simulation.hpp"
#include "tools/dir-tail/rotation/closed_files.hpp"

namespace runnel::dir_tail {

using namespace std::chrono_literals;

TEST_CASE_METHOD(TailSimulation, "a stream starts only at the first byte that is not NUL") {
  disk.write_file("/log/app.log", "");
  scan_files();
  CHECK(tracked.files.empty());
  disk.write_file("/log/app.log", std::string(10'000, '\0'));
  scan_files();
  CHECK(tracked.files.empty());
  CHECK_FALSE(result.needs_checkpoint);
  disk.append_text("/log/app.log", "a\n");
  scan_files();
  REQUIRE(result.new_files.size() == 1);
  CHECK(result.new_files[0]->get_checkpoint().acked_position == 10'000);
  CHECK(read_lines() == "1:a");
}

TEST_CASE_METHOD(TailSimulation, "a stream that starts at the end keeps an unterminated line") {
  disk.append_text("/log/app.log", "old\nunfin");
  CHECK(scan_and_read({.is_at_end = true}).empty());
  disk.append_text("/log/app.log", "ished\n");
  disk.append_text("/log/app.log.new", "whole\n");
  restart_process();
  CHECK(scan_and_read() == "1:unfinished 2:whole");
}

TEST_CASE_METHOD(TailSimulation, "a Flume position applies if its inode and its name match") {
  disk.append_text("/log/app.log.1", "sent\nunsent\n");
  FileCheckpoint flume{
      .inode = disk.get_inode("/log/app.log.1"), .acked_position = 5, .path = "/log/app.log.1"};
  std::string expected = "1:unsent";
  SECTION("with the same path") {}
  SECTION("with the same name in another directory") { flume.path = "/mnt/app.log.1"; }
  SECTION("after a rotation") { flume.path = "/log/app.log"; }
  SECTION("a position past the end means that the file was truncated") {
    flume.acked_position = 13;
    expected = "1:sent 1:unsent";
  }
  SECTION("another name falls back to --from") {
    flume.path = "/log/deleted.log";
    expected = "";
  }
  SECTION("another inode falls back to --from") {
    ++flume.inode;
    expected = "";
  }
  CHECK(scan_and_read({.is_at_end = true, .flume_checkpoints = {flume}}) == expected);
}

TEST_CASE_METHOD(TailSimulation, "hard links to one file are one stream") {
  disk.append_text("/log/app.log", "a\n");
  disk.link_file("/log/app.log", "/log/app.log.link");
  CHECK(scan_and_read() == "1:a");
  CHECK(scan_and_read().empty());
  CHECK(describe_streams() == "1=app.log");
}

TEST_CASE_METHOD(TailSimulation, "a file that is renamed during a scan is added by the next scan") {
  disk.append_text("/log/app.log", "a\n");
  const std::vector<FoundFile> stale_matches = find_matches();
  disk.rename_file("/log/app.log", "/log/app.log.1");
  if (GENERATE(false, true)) disk.write_file("/log/app.log", "");
  match_files(stale_matches);
  CHECK(tracked.files.empty());
  CHECK(result.errors.empty());
  CHECK(scan_and_read() == "1:a");
}

TEST_CASE_METHOD(TailSimulation, "an unreadable file is an error until it is readable or gone") {
  disk.append_text("/log/app.log", "a\n");
  disk.set_readable("/log/app.log", false);
  scan_files();
  CHECK(result.errors.contains("/log/app.log"));
  disk.set_readable("/log/app.log", true);
  const bool is_deleted = GENERATE(false, true);
  if (is_deleted) disk.remove_file("/log/app.log");
  CHECK(scan_and_read() == (is_deleted ? "" : "1:a"));
  CHECK(result.errors.empty());
}

// A local file system cannot produce ESTALE.
TEST_CASE_METHOD(TailSimulation, "an I/O error affects only its file, which later resumes") {
  disk.append_text("/log/app.log", "a\n");
  sends_acks = false;
  scan_and_read();
  disk.append_text("/log/app.log", "b\n");
  disk.set_stale("/log/app.log", true);
  disk.append_text("/log/app.log.other", "c\n");
  CHECK(scan_and_read() == "2:c");
  CHECK(result.errors.contains("/log/app.log"));
  CHECK(result.losses.empty());
  disk.set_stale("/log/app.log", false);
  CHECK(scan_and_read() == "1:b");
  CHECK(result.errors.empty());
}

TEST_CASE_METHOD(TailSimulation, "a deleted file is closed early only if it has no writer") {
  disk.append_text("/log/app.log", "a\n");
  const bool has_writer = GENERATE(false, true);
  if (has_writer) disk.set_has_writer("/log/app.log");
  sends_acks = false;
  scan_and_read();
  disk.remove_file("/log/app.log");
  scan_files();
  disk.advance_time(1s);
  scan_files();
  REQUIRE(tracked.closed_files.size() == (has_writer ? 0 : 1));
  if (has_writer) return;
  SECTION("its checkpoint is discarded after its ack") {
    acknowledge_file(tracked.closed_files.front());
    scan_files();
    CHECK(tracked.closed_files.empty());
    CHECK(result.losses.empty());
  }
  SECTION("a restart before its ack is a loss") {
    restart_process();
    scan_files();
    CHECK(describe_losses() == "/log/app.log:2");
  }
}

TEST_CASE_METHOD(TailSimulation, "bytes that were seen but not delivered are reported lost once") {
  disk.append_text("/log/app.log", "a\n");
  scan_and_read();
  disk.append_text("/log/app.log", "unread\n");
  scan_files();
  if (GENERATE(false, true)) restart_process();
  disk.write_file("/log/app.log", "");
  scan_files();
  CHECK(describe_losses() == "/log/app.log:7");
  restart_process();
  scan_files();
  CHECK(result.losses.empty());
}

TEST_CASE_METHOD(TailSimulation, "an unmounted file is lost only when its checkpoint expires") {
  disk.append_text("/log/app.log", "unread\n");
  scan_files();
  restart_process();
  disk.rename_file("/log/app.log", "/unmounted/app.log");
  disk.set_directory_device(2);
  scan_files();
  CHECK(result.losses.empty());
  disk.advance_time(31 * 24h);
  scan_files();
  CHECK(describe_losses() == "/log/app.log:7");
  CHECK(tracked.closed_files.empty());
}

TEST_CASE_METHOD(TailSimulation, "the checkpoints of deleted directories are limited") {
  for (size_t index = 0; index < max_closed_file_count + 5; ++index) {
    tracked.closed_files.emplace_back(
        FileCheckpoint{.device = 1, .path = fmt::format("/pods/{}/0.log", index)}, index + 1,
        disk.get_time());
  }
  scan_files();
  CHECK(tracked.closed_files.size() == max_closed_file_count);
}

TEST_CASE_METHOD(TailSimulation, "a long-idle file stays open after a rename, and resumes later") {
  disk.append_text("/log/app.log", "a\n");
  scan_and_read();
  disk.advance_time(24h);
  disk.rename_file("/log/app.log", "/old/app.log");
  scan_and_read();
  disk.append_text("/old/app.log", "late\n");
  CHECK(scan_and_read() == "1:late");
  disk.advance_time(2h);
  scan_files();
  disk.append_text("/old/app.log", "b\n");
  disk.rename_file("/old/app.log", "/log/app.log");
  CHECK(scan_and_read() == "1:b");
}

TEST_CASE_METHOD(TailSimulation, "a file that matches no glob is closed after an idle minute") {
  disk.append_text("/log/app.log", "a\n");
  scan_and_read();
  disk.rename_file("/log/app.log", "/old/app.log");
  scan_and_read();
  disk.advance_time(59s);
  disk.append_text("/old/app.log", "late\n");
  CHECK(scan_and_read() == "1:late");
  disk.advance_time(60s);
  scan_and_read();
  CHECK(tracked.files.size() == 1);
  disk.advance_time(1ms);
  scan_and_read();
  CHECK(tracked.files.empty());
  CHECK(result.needs_checkpoint);
  CHECK(result.losses.empty());
}

TEST_CASE_METHOD(TailSimulation, "an idle file stays open while it is still needed") {
  disk.append_text("/log/app.log", "a\n");
  scan_files();
  sends_acks = false;
  size_t expected_count = 1;
  SECTION("it matches the glob") {
    sends_acks = true;
    read_lines();
  }
  SECTION("it has unread lines") { disk.remove_file("/log/app.log"); }
  SECTION("it has unacknowledged lines") {
    read_lines();
    disk.rename_file("/log/app.log", "/old/app.log");
  }
  SECTION("but not if no ack is expected") {
    expects_acks = false;
    read_lines();
    disk.rename_file("/log/app.log", "/old/app.log");
    expected_count = 0;
  }
  SECTION("nor if it is unlinked, and so cannot be replayed") {
    read_lines();
    disk.remove_file("/log/app.log");
    expected_count = 0;
  }
  scan_files();
  disk.advance_time(24h);
  scan_files();
  CHECK(tracked.files.size() == expected_count);
}

TEST_CASE_METHOD(TailSimulation, "a missed rotation that was read and closed is not added again") {
  glob = "/log/app.log";
  disk.append_text("/log/app.log", "first\n");
  sends_acks = false;  // keeps stream 1 open
  scan_and_read();
  disk.rename_file("/log/app.log", "/log/app.log.2");
  disk.append_text("/log/app.log.1", "middle\n");
  CHECK(scan_and_read() == "2:middle");
  acknowledge_file(tracked.files.back());
  for (int i = 0; i < 10; ++i) {
    disk.advance_time(20s);
    CHECK(scan_and_read().empty());
  }
  CHECK(tracked.files.size() == 1);
}

TEST_CASE_METHOD(TailSimulation, "the checkpoint of a missing file is kept for an hour") {
  disk.append_text("/log/app.log", "a\n");
  disk.append_text("/log/other", "so that the directory is not empty\n");
  scan_and_read();
  restart_process();
  disk.append_text("/log/app.log", "b\n");
  disk.rename_file("/log/app.log", "/unmounted/app.log");
  scan_files();
  CHECK(result.vanished_paths.size() == 1);
  disk.advance_time(1h);
  std::string expected = "1:b";
  SECTION("the file returns in time") {}
  SECTION("the file returns too late") {
    disk.advance_time(1ms);
    expected = "2:a 2:b";
  }
  SECTION("--once does not keep it") {
    options.is_once = true;
    expected = "2:a 2:b";
  }
  scan_files();
  CHECK(result.losses.empty());
  CHECK(result.needs_checkpoint == tracked.closed_files.empty());
  disk.rename_file("/unmounted/app.log", "/log/app.log");
  CHECK(scan_and_read() == expected);
  CHECK(tracked.closed_files.empty());
}

TEST_CASE_METHOD(TailSimulation, "a checkpoint does not expire while its directory is empty") {
  disk.append_text("/log/app.log", "a\n");
  scan_and_read();
  restart_process();
  disk.append_text("/log/app.log", "b\n");
  disk.rename_file("/log/app.log", "/unmounted/app.log");
  scan_files();
  disk.advance_time(24h);
  scan_files();
  CHECK(tracked.closed_files.size() == 1);
  if (GENERATE(false, true)) restart_process();
  disk.advance_time(24h);
  disk.rename_file("/unmounted/app.log", "/log/app.log");
  CHECK(scan_and_read() == "1:b");
}

TEST_CASE_METHOD(TailSimulation, "the checkpoint of an unreadable file does not expire") {
  disk.append_text("/log/app.log", "a\n");
  scan_and_read();
  restart_process();
  disk.append_text("/log/app.log", "b\n");
  disk.set_readable("/log/app.log", false);
  scan_files();
  disk.advance_time(24h);
  scan_files();
  CHECK(tracked.closed_files.size() == 1);
  disk.set_readable("/log/app.log", true);
  CHECK(scan_and_read() == "1:b");
}

TEST_CASE_METHOD(TailSimulation, "a restart replays unacknowledged lines in the same stream") {
  disk.append_text("/log/app.log", "a\n");
  scan_and_read();
  sends_acks = false;
  disk.append_text("/log/app.log", "b\n");
  CHECK(scan_and_read() == "1:b");
  restart_process();
  disk.append_text("/log/app.log", "c\n");
  CHECK(scan_and_read() == "1:b 1:c");
  CHECK(records.at(2).first == "1/4");
  CHECK(records.at(3).first == "1000001/6");
}

}  // namespace runnel::dir_tail
