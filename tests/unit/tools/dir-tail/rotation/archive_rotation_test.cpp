// Compressed rotations, and rotations that no scan has seen.
#include <zstd.h>

#include <sstream>

#include "tests/support/property.hpp"
#include "tests/unit/tools/dir-tail/rotation/tail_simulation.hpp"

namespace runnel::dir_tail {
namespace {

struct ArchiveSimulation : TailSimulation {
  // logrotate keeps the modification time, and the kubelet does not.
  void compress_file(const std::string& path, bool keeps_time = true) {
    const std::string& contents = disk.read_file(path);
    std::string archive(::ZSTD_compressBound(contents.size()), '\0');
    archive.resize(
        ::ZSTD_compress(archive.data(), archive.size(), contents.data(), contents.size(), 1));
    disk.write_file(path + ".zst", archive);
    if (keeps_time) disk.copy_modification_time(path, path + ".zst");
    disk.remove_file(path);
  }

  void advance_seconds(int64_t count) { disk.advance_time(std::chrono::seconds(count)); }
};

// A log with a random mode of rotation.
struct RandomRotations : ArchiveSimulation {
  std::string directory = test::pick_choice({"/log", "/log/old"});
  bool keeps_time = test::generate_number(0, 1) == 1;
  bool copies = test::generate_number(0, 1) == 1;
  std::multiset<std::string> written_lines;
  std::multiset<std::string> collected_lines;
  std::vector<std::string> plain_rotations;
  std::string history;

  RandomRotations() {
    glob = test::pick_choice({"/log/app.log", "/log/app.log*"});
    history = fmt::format("{} {} {}", glob, directory, copies ? "copytruncate" : "create");
    disk.write_file("/log/app.log", "");
    collect_lines();
  }

  void collect_lines() {
    std::istringstream entries(scan_and_read());
    for (std::string entry; entries >> entry;)
      collected_lines.insert(entry.substr(entry.find(':') + 1));
    test::expect_true(result.losses.empty() && result.errors.empty(), history);
  }

  void run_random_action(int64_t step) {
    const std::string action = test::pick_choice(
        {"append", "append", "scan", "scan", "restart", "rotate", "compress", "wait"});
    history += " " + action;
    if (action == "append") {
      disk.append_text("/log/app.log", *written_lines.insert(fmt::format("line-{}", step)) + "\n");
    } else if (action == "rotate") {
      const std::string& path =
          plain_rotations.emplace_back(fmt::format("{}/app.log.{}", directory, step));
      copies ? disk.copy_file("/log/app.log", path) : disk.rename_file("/log/app.log", path);
      disk.write_file("/log/app.log", "");
    } else if (action == "compress" && !plain_rotations.empty()) {
      compress_file(plain_rotations.front(), keeps_time);
      plain_rotations.erase(plain_rotations.begin());
    }
    if (action == "scan") collect_lines();
    if (action == "restart") restart_process();
    advance_seconds(action == "wait" ? 7200 : test::generate_number(0, 2));
  }
};

}  // namespace

TEST_CASE_METHOD(ArchiveSimulation, "a file is finished from its archive, in its stream") {
  glob = GENERATE("/log/app.log", "/log/app.log*");
  disk.append_text("/log/app.log", "a\n");
  scan_and_read();
  restart_process();
  disk.append_text("/log/app.log", "b\nunterminated");
  disk.rename_file("/log/app.log", "/log/app.log.1");
  compress_file("/log/app.log.1");
  CHECK(scan_and_read() == "1:b 1:unterminated");
  restart_process();
  CHECK(scan_and_read().empty());
  CHECK(result.losses.empty());
}

TEST_CASE_METHOD(ArchiveSimulation, "a log that was empty at the stop has its rotation read") {
  glob = "/log/app.log";
  disk.append_text("/log/app.log.2", "before-the-first-run\n");
  disk.write_file("/log/app.log", "");
  advance_seconds(100);
  scan_and_read();
  restart_process();
  disk.append_text("/log/app.log", "a\n");
  disk.rename_file("/log/app.log", GENERATE("/log/app.log.1", "/log/old/app.log.1"));
  if (GENERATE(false, true)) disk.write_file("/log/app.log", "");
  advance_seconds(3600);
  CHECK(scan_and_read() == "1:a");
}

TEST_CASE_METHOD(ArchiveSimulation, "the rotations of a log in a subdirectory are not read") {
  glob = "/log/app.log";
  scan_and_read();
  disk.append_text("/log/other/app.log.1", "other\n");
  disk.append_text("/log/other/app.log", "other\n");
  disk.append_text("/log/app.log", "a\n");
  CHECK(scan_and_read() == "1:a");
}

TEST_CASE_METHOD(ArchiveSimulation, "a separate log with the name of a rotation is not read") {
  glob = "/log/worker.log";
  disk.append_text("/log/worker.1.log", "other\n");
  advance_seconds(100);
  scan_and_read();
  disk.append_text("/log/worker.1.log", "other\n");
  disk.append_text("/log/worker.log", "a\n");
  CHECK(scan_and_read() == "1:a");
}

TEST_CASE_METHOD(ArchiveSimulation, "a rotation that repeats the lines of an older one is read") {
  glob = "/log/app.log";
  options.is_once = true;
  disk.append_text("/log/app.log", "ok\n");
  scan_and_read();
  disk.rename_file("/log/app.log", "/log/app.log.2");
  const bool is_closed = GENERATE(false, true);
  for (int count = 0; count < 2 && is_closed; ++count, advance_seconds(100)) scan_and_read();
  restart_process();
  disk.append_text("/log/app.log.1", "ok\n");
  if (GENERATE(false, true)) compress_file("/log/app.log.1");
  disk.append_text("/log/app.log", "other\n");
  CHECK(scan_and_read() == "2:ok 3:other");
}

TEST_CASE_METHOD(ArchiveSimulation, "the search for copies is linear for names with one stem") {
  constexpr size_t file_count = 200;
  glob = "/log/*";
  options.is_once = true;
  for (const std::string_view text : {"old", "new"}) {
    for (size_t index = 0; index < file_count; ++index)
      disk.write_file(fmt::format("/log/events.{}", index), fmt::format("{}-{}\n", text, index));
    scan_and_read();
  }
  CHECK(disk.get_open_count() < 10 * file_count);
}

TEST_CASE_METHOD(ArchiveSimulation, "a skipped archive is not read after a restart or a rename") {
  disk.append_text("/log/app.log.1", "old\n");
  compress_file("/log/app.log.1");
  advance_seconds(10);
  const bool is_at_end = GENERATE(false, true);
  CHECK(scan_and_read({.is_at_end = is_at_end, .skips_archives = !is_at_end}).empty());
  restart_process();
  disk.rename_file("/log/app.log.1.zst", "/log/app.log.2.zst");
  CHECK(scan_and_read().empty());
}

TEST_CASE("each line is read once through any rotations, with compression and long stops") {
  test::check_property([] {
    RandomRotations rotations;
    for (int64_t step = test::generate_number(1, 40); step > 0; --step)
      rotations.run_random_action(step);
    for (int count = 0; count < 3; ++count, rotations.advance_seconds(5)) rotations.collect_lines();
    test::expect_equal(
        fmt::format("{}: {}", rotations.history, fmt::join(rotations.collected_lines, " ")),
        fmt::format("{}: {}", rotations.history, fmt::join(rotations.written_lines, " ")));
  });
}

}  // namespace runnel::dir_tail
