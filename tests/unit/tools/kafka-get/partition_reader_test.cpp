#include "tools/kafka-get/partition_reader.hpp"

#include <algorithm>
#include <set>

#include "common/log/log.hpp"
#include "tests/support/property.hpp"

namespace runnel::kafka_get {

using namespace test;

namespace {

// One partition, its stored checkpoint, a reader and an exactly-once sink. A record is a unique
// number, which its message carries as its size. 0 is an offset with no record.
class PartitionSimulation {
 public:
  std::vector<size_t> records;
  int64_t low = 0;
  bool is_compacted = false;
  std::multiset<size_t> published;

  PartitionSimulation() {
    log::set_level(log::Level::error);
    restart_reader();
  }
  PartitionSimulation(const PartitionSimulation&) = delete;
  ~PartitionSimulation() { log::set_level(log::Level::info); }

  void append_records(int64_t record_count) {
    for (int64_t i = 0; i < record_count; ++i) records.push_back(++last_record_);
  }

  // A truncation takes time, during which no fetch succeeds.
  void truncate_log(int64_t size) {
    records.resize(size);
    now_ += PartitionReader::idle_verify_interval;
  }

  void advance_clock(Duration duration) { now_ += duration; }

  void restart_reader() {
    fetch_offset_.reset();
    const auto get_start = [this](const LogRange&) {
      Checkpoint checkpoint = stored_;
      checkpoint.renumber_from(checkpoint.limit_offset, 0);
      return PartitionReader::Start{checkpoint, checkpoint.acked_offset};
    };
    reader_.emplace("p", data_loss_, LogRangeQuery(), get_start, [](const FetchedMessage& message) {
      return RecordAnchor{message.offset, static_cast<uint32_t>(message.size)};
    });
  }

  void fetch_message() {
    const int64_t high = std::ssize(records);
    if (reader_->take_range_query())
      reader_->handle_range({low, high, high, low, 1, is_compacted}, now_);
    if (const auto offset = reader_->take_fetch_request()) fetch_offset_ = offset;
    if (!fetch_offset_) return;
    const int64_t offset = *fetch_offset_;
    if (offset < low || offset > high) {
      fetch_offset_.reset();
      return reader_->handle_out_of_range();
    }
    if (offset == high) return reader_->handle_end_of_log(high, now_);
    fetch_offset_ = offset + 1;
    if (records[offset] != 0) reader_->handle_message({offset, records[offset], 1}, now_);
  }

  void commit_checkpoint() {
    if (!reader_->is_started()) return;
    stored_ = reader_->prepare_checkpoint();
    reader_->record_commit(reader_->get_commit_state());
  }

  void write_messages(bool sends_ack) {
    reader_->write_messages([this](const FetchedMessage& message, StreamId, uint64_t position) {
      if (position > sink_position_) published.insert(message.size);
      sink_position_ = std::max(sink_position_, position);
      return true;
    });
    if (sends_ack) reader_->apply_acks({{1, reader_->get_written_position()}});
  }

  void read_to_end() {
    reader_->handle_timers(now_);
    for (size_t i = 0; i < 2 * records.size() + 100; ++i) fetch_message();
    commit_checkpoint();
    write_messages(true);
    commit_checkpoint();
  }

  void run_random_step() {
    const int64_t action = generate_number(0, 9);
    if (action == 0) return restart_reader();
    if (action <= 2) return append_records(generate_number(1, 20));
    if (action <= 4) return commit_checkpoint();
    if (action <= 6) return write_messages(action == 6);
    for (int64_t i = generate_number(1, 30); i > 0; --i) fetch_message();
  }

  bool has_published_log() const {
    return std::ranges::all_of(records,
                               [&](size_t id) { return id == 0 || published.contains(id); });
  }
  uint64_t get_loss_count() const { return data_loss_.get_loss_count(); }
  int64_t get_stored_offset() const { return stored_.acked_offset; }

 private:
  MetricRegistry metrics_;
  DataLossReporter data_loss_{metrics_};
  Checkpoint stored_ = Checkpoint::start_stream(1, 0, 0);
  std::optional<PartitionReader> reader_;
  std::optional<int64_t> fetch_offset_;
  Clock::time_point now_;
  size_t last_record_ = 0;
  uint64_t sink_position_ = 0;
};

}  // namespace

TEST_CASE("a partition is published exactly once across crashes") {
  check_property([] {
    PartitionSimulation simulation;
    for (int step = 0; step < 100; ++step) simulation.run_random_step();
    simulation.read_to_end();
    expect_true(simulation.has_published_log(), "no record is lost");
    expect_true(simulation.published.size() == simulation.records.size(), "none is duplicated");
  });
}

TEST_CASE("no record is skipped across crashes and truncations") {
  check_property([] {
    PartitionSimulation simulation;
    for (int step = 1; step <= 150; ++step) {
      simulation.run_random_step();
      if (step % 30 != 0) continue;
      simulation.truncate_log(generate_number(0, std::ssize(simulation.records)));
      simulation.append_records(generate_number(0, 50));
      simulation.records.resize(simulation.records.size() + generate_number(0, 1));
    }
    simulation.read_to_end();
    expect_true(simulation.has_published_log(), "no record is lost");
    expect_true(simulation.get_stored_offset() == std::ssize(simulation.records), "all is acked");
  });
}

TEST_CASE("a truncation repeats at most about as many records as it removes") {
  for (const int64_t removed_count : {1, 10, 1000, 20'000}) {
    PartitionSimulation simulation;
    for (int batch = 0; batch < 10; ++batch) {
      simulation.append_records(5000);
      simulation.read_to_end();
    }
    simulation.truncate_log(50'000 - removed_count);
    simulation.append_records(removed_count);
    simulation.read_to_end();
    CHECK(simulation.has_published_log());
    CHECK(std::ssize(simulation.published) - 50'000 - removed_count < removed_count + 8);
  }
}

TEST_CASE("a partition makes progress although each of its fetches takes longer than a silence") {
  PartitionSimulation simulation;
  simulation.append_records(10);
  simulation.read_to_end();
  simulation.append_records(1);
  simulation.restart_reader();
  for (int fetch_count = 0; fetch_count < 10; ++fetch_count) {
    simulation.advance_clock(3 * PartitionReader::max_silence_before_end);
    simulation.fetch_message();
    simulation.commit_checkpoint();
    simulation.write_messages(true);
  }
  CHECK(simulation.published.size() == 11);
}

TEST_CASE("compaction of the anchored records repeats nothing") {
  PartitionSimulation simulation;
  simulation.is_compacted = true;
  simulation.append_records(100);
  simulation.read_to_end();
  std::fill(simulation.records.begin() + 90, simulation.records.end(), 0);
  simulation.append_records(10);
  simulation.restart_reader();
  simulation.read_to_end();
  CHECK(simulation.has_published_log());
  CHECK(simulation.published.size() == 110);
}

TEST_CASE("retention is a loss only for the records that were not read") {
  PartitionSimulation simulation;
  simulation.append_records(100);
  simulation.read_to_end();
  simulation.append_records(10);
  simulation.low = 100;
  simulation.restart_reader();
  simulation.read_to_end();
  CHECK(simulation.get_loss_count() == 0);
  simulation.append_records(10);
  simulation.low = 117;
  simulation.read_to_end();
  CHECK(simulation.get_loss_count() == 7);
  CHECK(simulation.published.size() == 113);
}

}  // namespace runnel::kafka_get
