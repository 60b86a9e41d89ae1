#include "tools/hdfs-bucket/commit/commit_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <random>
#include <thread>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/log/log.hpp"
#include "tests/support/unit_test.hpp"
#include "tests/unit/tools/hdfs-bucket/commit/memory_storage.hpp"

namespace runnel::hdfs_bucket {
namespace {

constexpr StreamId stream_count = 2;
constexpr uint64_t record_count = 12;

using MoveMode = MemoryStorage::MoveMode;

// It is outside the Error tree, so that no handler in the code under test can catch it.
struct SimulatedCrash {};

struct ExecutorFixture {
  ShutdownToken shutdown{std::chrono::seconds(60)};
  StorageExecutor executor{shutdown, 1};
};

// Two streams of numbered records, the offsets of a consumer group in them, and a root. Stream 1 is
// retired once it is fully acknowledged, and the sources of all writers lose it then.
class CommitSimulation : ExecutorFixture {
 public:
  explicit CommitSimulation(MoveMode move_mode) : move_mode_(move_mode) {
    log::set_level(log::Level::error);
  }

  // Consumes from the group's offsets, concurrently with other writers, and restarts after a crash.
  void write_all_records(const std::function<void()>& inject_fault,
                         const std::function<uint64_t()>& draw_batch_size) {
    while (!is_fully_acked()) {
      const StreamId writer_id = generate_random_number();
      writers_.push_back(writer_id);
      MemoryStorage storage(files_, inject_fault, move_mode_);
      storage.directory_attributes["1"] = {"another group"};  // its uploads are references
      CommitLog log(
          storage, executor,
          {writer_id, [](const std::string&) {}, 1, [&](const DataLoss&) { ++loss_count_; }});
      try {
        log.open_log();
        while (!is_fully_acked()) {
          // This may retire a writer that is still alive.
          log.retire_writer(writers_[draw_batch_size() % writers_.size()]);
          commit_records(log, draw_batch_size());
          if (!is_stream_retired(1)) continue;
          log.retire_stream(1);
          log.collect_garbage();
        }
      } catch (const SimulatedCrash&) {
        ++crash_count;
      }
    }
  }

  // Collects the garbage with a new writer. Then describes each leftover file, and each record that
  // is not published exactly once.
  std::string find_violations() {
    MemoryStorage storage(files_, [] {}, move_mode_);
    CommitLog log(storage, executor, {0, [](const std::string&) {}, 1});
    log.open_log();
    for (const StreamId writer_id : writers_) log.retire_writer(writer_id);
    log.retire_stream(1);
    log.collect_garbage();

    std::string violations = loss_count_ > 0 ? "a loss was reported; " : "";
    if (log.get_published_positions().contains(1)) violations += "stream 1 was not dropped; ";
    std::string published;
    for (const auto& [path, contents] : files_) {
      if (!path.starts_with("_runnel/") && path.find("/.runnel-") == std::string::npos) {
        published += contents;
      } else if (!is_expected_state(path)) {
        violations += fmt::format("{} was not removed; ", path);
      }
    }
    for (StreamId stream = 1; stream <= stream_count; ++stream) {
      for (uint64_t position = 1; position <= record_count; ++position) {
        const auto occurrence_count =
            std::ranges::count(split_text(published, ' '), fmt::format("{}:{}", stream, position));
        if (occurrence_count != 1)
          violations +=
              fmt::format("{}:{} is published {} times; ", stream, position, occurrence_count);
      }
    }
    return violations;
  }

  int crash_count = 0;

 private:
  static bool is_expected_state(std::string_view path) {
    return path.starts_with("_runnel/log/") || path.starts_with("_runnel/applied/") ||
           UploadStore::is_tombstone(path);
  }

  bool is_stream_retired(StreamId stream) const {
    return stream == 1 && get_position(offsets_, stream) == record_count;
  }

  bool is_fully_acked() const {
    return offsets_.size() == stream_count &&
           std::ranges::all_of(offsets_, [](auto entry) { return entry.second == record_count; });
  }

  void commit_records(CommitLog& log, uint64_t size) {
    const Positions start_offsets = offsets_;
    const auto get_last_position = [&](StreamId stream) {
      // Stream 1 ends first, so that writers commit both before and after its retirement.
      return std::min(get_position(start_offsets, stream) + size * (stream == 1 ? 2 : 1),
                      record_count);
    };
    log.commit_files([&](const Positions& published) {
      CommitBatch commit_batch{
          .is_stream_live = [&](StreamId stream) { return !is_stream_retired(stream); }};
      std::map<uint64_t, std::string> buckets;
      for (StreamId stream = 1; stream <= stream_count; ++stream) {
        const uint64_t first = std::max(get_position(start_offsets, stream),
                                        std::min(get_position(published, stream), record_count)) +
                               1;
        for (uint64_t position = first; position <= get_last_position(stream); ++position) {
          buckets[position % 2] += fmt::format("{}:{} ", stream, position);
          commit_batch.first_positions[stream] = first;
          commit_batch.last_positions[stream] = position;
        }
      }
      for (const auto& [bucket, lines] : buckets)
        commit_batch.files.push_back({lines, fmt::format("{}/{}", bucket, generate_random_id())});
      return commit_batch;
    });
    for (StreamId stream = 1; stream <= stream_count; ++stream) {
      offsets_[stream] = std::max(offsets_[stream], get_last_position(stream));
    }
  }

  MoveMode move_mode_;
  int loss_count_ = 0;
  MemoryStorage::Files files_;
  Positions offsets_;
  std::vector<StreamId> writers_;
};

// Runs threads one at a time, and switches between them only in `yield_thread`.
class Scheduler {
 public:
  Scheduler(size_t count, std::mt19937& random) : random_(random), is_running_(count, true) {}

  void run_threads(const std::function<void(const std::function<void()>& yield_thread)>& task) {
    std::vector<std::jthread> threads;
    threads.reserve(is_running_.size());
    for (size_t thread_index = 0; thread_index < is_running_.size(); ++thread_index) {
      threads.emplace_back([&, thread_index] {
        std::unique_lock lock(mutex_);
        const auto wait_until_scheduled = [&] {
          thread_switched_.wait(lock, [&] { return current_thread_ == thread_index; });
        };
        wait_until_scheduled();
        task([&] {
          if (--remaining_steps_ > 0) return;
          schedule_next_thread();
          wait_until_scheduled();
        });
        is_running_[thread_index] = false;
        if (std::ranges::count(is_running_, true) > 0) schedule_next_thread();
      });
    }
  }

 private:
  // Most time slices are short. One in six is long enough to simulate a stall of the other threads.
  void schedule_next_thread() {
    remaining_steps_ = static_cast<int>(random_() % (random_() % 6 == 0 ? 300 : 8));
    do {
      current_thread_ = random_() % is_running_.size();
    } while (!is_running_[current_thread_]);
    thread_switched_.notify_all();
  }

  std::mt19937& random_;
  std::vector<bool> is_running_;
  std::mutex mutex_;
  std::condition_variable thread_switched_;
  size_t current_thread_ = 0;
  int remaining_steps_ = 0;
};

}  // namespace

TEST_CASE("each storage call may fail or crash its writer, before or after it takes effect") {
  const MoveMode move_mode = GENERATE(MoveMode::atomic_rename, MoveMode::copy_then_delete);
  for (const bool is_fatal : {false, true}) {
    int failing_call = 0;
    for (int call_count = 1; call_count > failing_call; ++failing_call) {
      CommitSimulation simulation(move_mode);
      call_count = 0;
      const auto inject_fault = [&] {
        if (call_count++ != failing_call) return;
        if (is_fatal) throw SimulatedCrash();
        throw RetryableError("no response");
      };
      simulation.write_all_records(inject_fault, [] { return 2; });
      INFO("call " << failing_call << (is_fatal ? " crashes" : " fails"));
      REQUIRE(simulation.find_violations().empty());
    }
    CHECK(failing_call > 150);
  }
}

TEST_CASE(
    "writers that interleave at every storage call, stall and crash, publish each record once") {
  const MoveMode move_mode = GENERATE(MoveMode::atomic_rename, MoveMode::copy_then_delete);
  int crash_count = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    CommitSimulation simulation(move_mode);
    Scheduler(3, random).run_threads([&](const std::function<void()>& yield_thread) {
      int calls_since_fault = 0;
      const auto inject_fault = [&] {
        yield_thread();
        // Faults are far apart, because only the first retry has no backoff delay.
        if (++calls_since_fault < 40 || random() % 40 != 0) return;
        calls_since_fault = 0;
        if (random() % 2 == 0) throw SimulatedCrash();
        throw RetryableError("no response");
      };
      simulation.write_all_records(inject_fault, [&] { return 1 + random() % 3; });
    });
    const std::string violations = simulation.find_violations();
    INFO("seed " << seed << ": " << violations);
    REQUIRE(violations.empty());
    crash_count += simulation.crash_count;
  }
  CHECK(crash_count > 1000);
}

TEST_CASE_METHOD(ExecutorFixture,
                 "an upload that completes after its writer was retired is deleted") {
  MemoryStorage::Files files;
  MemoryStorage storage(files, [] {});
  CommitLog first_log(storage, executor, {1, [](const std::string&) {}});
  first_log.retire_writer(0xdead);
  first_log.collect_garbage();
  const auto format_upload_path = [](StreamId writer_id) {
    return fmt::format("_runnel/uploads/{:016x}-{}-0", writer_id, std::time(nullptr));
  };
  files[format_upload_path(0xdead)] = "late";
  files[format_upload_path(0xa11e)] = "live";
  CommitLog(storage, executor, {2, [](const std::string&) {}}).collect_garbage();
  CHECK(storage.list_files("_runnel/uploads").size() == 1);
  CHECK(files.rbegin()->second == "live");
}

TEST_CASE_METHOD(ExecutorFixture, "pruning bounds the size of the log and the cost of opening it") {
  MemoryStorage::Files files;
  int call_count = 0;
  MemoryStorage storage(files, [&] { ++call_count; });
  CommitLog log(storage, executor, {1, [&](const std::string& path) { files.erase(path); }});
  for (uint64_t position = 1; position <= 10'000; ++position) {
    log.commit_files([&](const Positions&) {
      return CommitBatch{{{"line", "file"}}, {{7, position}}, {{7, position}}};
    });
  }
  CHECK(files.size() <= 50);
  CHECK(files.rbegin()->second.size() < 200);
  call_count = 0;
  CommitLog later_log(storage, executor, {2, [](const std::string&) {}});
  later_log.open_log();
  CHECK(later_log.get_published_positions() == Positions{{7, 10'000}});
  CHECK(call_count <= 24);
}

}  // namespace runnel::hdfs_bucket
