// The streams and positions of records after restarts, restores and truncations.
#include "tests/support/property.hpp"
#include "tests/unit/tools/dir-tail/rotation/tail_simulation.hpp"

namespace runnel::dir_tail {
namespace {

std::string make_numbered_lines(int64_t first, int64_t count) {
  std::string lines;
  for (int64_t number = first; number < first + count; ++number) {
    lines += fmt::format("line-{:034}\n", number);
  }
  return lines;
}

}  // namespace

TEST_CASE("a file is delivered only as far as all of its earlier streams are") {
  AckQueue queue;
  queue.add_block(1, 10, 12);
  queue.add_block(2, 20, 20);
  CHECK(queue.apply_acks({{1, 5}, {2, 20}}) == 5);
  CHECK(queue.apply_acks({{1, 10}}) == 20);
  CHECK(queue.get_entries().empty());
}

TEST_CASE_METHOD(TailSimulation, "a log that loses its last bytes resumes shortly before them") {
  disk.write_file("/log/app.log", make_numbered_lines(0, 1000));
  scan_and_read();
  if (GENERATE(false, true)) restart_process();
  disk.write_file("/log/app.log", make_numbered_lines(0, 999) + make_numbered_lines(5000, 3));
  records.clear();
  scan_and_read();
  REQUIRE(records.size() >= 3);
  CHECK(records.size() <= 10);
  CHECK(records.at(records.size() - 3).second + "\n" == make_numbered_lines(5000, 1));
  CHECK(records.front().first.starts_with("2/"));
  CHECK(result.losses.empty());
}

TEST_CASE_METHOD(TailSimulation, "fresh bytes that read as NUL for a moment cause no duplicate") {
  disk.write_file("/log/app.log", "a\n" + std::string(2, '\0'));
  CHECK(scan_and_read() == "1:a");
  disk.write_file("/log/app.log", "a\nb\n");
  CHECK(scan_and_read() == "1:b");
}

TEST_CASE_METHOD(TailSimulation, "NULs before later lines get two seconds to become text") {
  awaits_nul_bytes = true;
  const std::string start = make_numbered_lines(0, 200);
  disk.write_file("/log/app.log", start + std::string(5, '\0') + "b\n");
  scan_and_read();
  CHECK(records.size() == 200);
  CHECK(scan_and_read().empty());
  SECTION("they do") {
    disk.write_file("/log/app.log", start + "late\nb\n");
    CHECK(scan_and_read() == "1:late 1:b");
  }
  SECTION("they stay") {
    disk.advance_time(std::chrono::seconds(2));
    CHECK(scan_and_read() == "1:" + std::string(5, '\0') + "b");
  }
}

TEST_CASE("an ack among overlapping events does not move the checkpoint into them") {
  AckQueue queue;
  queue.add_block(1, 40, 40);
  queue.add_event_group(10, 30);
  CHECK(queue.apply_acks({{1, 5}}) == 5);
  CHECK(queue.apply_acks({{1, 20}}) == 10);
  CHECK(queue.apply_acks({{1, 30}}) == 30);
}

TEST_CASE_METHOD(TailSimulation, "a range whose bytes have changed is not replayed in its stream") {
  const auto write_log = [&](int64_t middle_number) {
    disk.write_file("/log/app.log", make_numbered_lines(0, 200) +
                                        make_numbered_lines(middle_number, 1) +
                                        make_numbered_lines(300, 200));
  };
  sends_acks = false;
  write_log(200);
  scan_and_read();
  restart_process();
  write_log(201);  // neither the head nor the tail changes
  scan_and_read();
  CHECK(records.at(401).first == "1000001/40");
  CHECK(tracked.files.front().take_lost_size() > 0);
}

TEST_CASE("a position never names two records through restores, truncations and restarts") {
  test::check_property([] {
    TailSimulation simulation;
    std::string log;
    std::vector<std::pair<std::string, TailSimulation::Backup>> backups(1);
    backups.front().second = simulation.back_up_positions();
    for (int64_t step = test::generate_number(1, 30); step > 0; --step) {
      const std::string action =
          test::pick_choice({"append", "append", "read", "read", "back up", "restore", "truncate"});
      if (action == "append")
        log += make_numbered_lines(step * 1000, test::generate_number(1, 150));
      if (action == "truncate") log.resize(log.size() / 40 * 3 / 4 * 40);
      if (action == "back up") backups.emplace_back(log, simulation.back_up_positions());
      if (action == "restore") {
        const auto& backup = backups.at(static_cast<size_t>(step) % backups.size());
        log = backup.first;
        simulation.restore_positions(backup.second);
      }
      simulation.disk.write_file("/log/app.log", log);
      simulation.sends_acks = test::generate_number(0, 1) == 1;
      if (action == "read") simulation.scan_and_read();
    }
    simulation.scan_and_read();
    std::map<std::string, std::string> lines_by_cursor;
    std::set<std::string> lines;
    for (const auto& [cursor, line] : simulation.records) {
      test::expect_equal(lines_by_cursor.emplace(cursor, line).first->second, line);
      lines.insert(line);
    }
    for (size_t offset = 0; offset < log.size(); offset += 40) {
      test::expect_true(lines.contains(log.substr(offset, 39)), "each line is emitted");
    }
  });
}

}  // namespace runnel::dir_tail
