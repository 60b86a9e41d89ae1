#include "tools/hdfs-bucket/commit/success_marker_writer.hpp"

#include "common/base/environment.hpp"
#include "tests/support/unit_test.hpp"
#include "tests/unit/tools/hdfs-bucket/commit/memory_storage.hpp"

namespace runnel::hdfs_bucket {
namespace {

// A writer with --complete-after 10ms. All event times are in 1970, so the wall clock caps none.
struct MarkerWriterFixture {
  // Publishes one file in the directory "day", which ends at 100 ms. Its last events are at 500 ms.
  void publish_file(const std::string& name, uint64_t position) {
    marker_writer.commit_files(
        [&](const Positions&) {
          return CommitBatch{
              {{"data", "day/" + name, Codec::none, 100, 1}}, {{1, position}}, {{1, position}}};
        },
        {{{1, {500, 500}}}, get_epoch_millis()});
  }

  void report_backlog(const BacklogReport& report) {
    marker_writer.advance_watermark({get_epoch_millis(), {report}}, local_directory.get_path());
  }

  MemoryStorage::Files& files;
  std::function<void()> hook = [] {};
  test::TemporaryDirectory local_directory;
  StageContext context{default_stop_timeout};
  StorageExecutor executor{context.shutdown, 1};
  MemoryStorage storage{files, [this] { hook(); }};
  CommitLog commit_log{storage, executor, {generate_random_number(), [](const std::string&) {}}};
  SuccessMarkerWriter marker_writer{context, storage, executor, commit_log, {Duration(10)}};
};

}  // namespace

TEST_CASE("a due directory gets _SUCCESS, and a late event does not reopen it") {
  MemoryStorage::Files files;
  MarkerWriterFixture writer{files};
  writer.publish_file("first", 1);
  CHECK(writer.commit_log.get_watermarks().open_directories.contains("day"));
  CHECK(!files.contains("day/_SUCCESS"));
  writer.report_backlog({0xA});
  CHECK(files.contains("day/_SUCCESS"));

  writer.publish_file("late", 2);
  CHECK(files.contains("day/late"));
  CHECK(writer.commit_log.get_watermarks().open_directories.empty());
}

TEST_CASE("a file is late if another writer completes its directory during its upload") {
  MemoryStorage::Files files;
  MarkerWriterFixture writer{files};
  MarkerWriterFixture other_writer{files};
  writer.publish_file("first", 1);
  writer.hook = [&] {
    if (!files.contains("day/_SUCCESS")) other_writer.report_backlog({0xB});
  };
  writer.publish_file("late", 2);
  CHECK(writer.commit_log.get_watermarks().open_directories.empty());
  const std::vector<MetricSample> samples = writer.context.metrics.read_samples();
  CHECK(std::ranges::find(samples, "late_records_total", &MetricSample::name)->value == 1);
}

TEST_CASE("_SUCCESS is withheld if another writer reports a backlog during its upload") {
  MemoryStorage::Files files;
  MarkerWriterFixture writer{files};
  MarkerWriterFixture other_writer{files};
  writer.publish_file("first", 1);
  bool has_interleaved = false;
  writer.hook = [&] {
    const auto upload = files.lower_bound("_runnel/uploads/");
    if (!upload->first.starts_with("_runnel/uploads/") || std::exchange(has_interleaved, true))
      return;
    other_writer.report_backlog({0xB, false, {{2, 0, 10}}});
  };
  writer.report_backlog({0xA});
  CHECK(has_interleaved);
  CHECK(!files.contains("day/_SUCCESS"));
  CHECK(writer.commit_log.get_watermarks().source_watermarks.size() == 2);

  other_writer.report_backlog({0xB});
  CHECK(files.contains("day/_SUCCESS"));
}

}  // namespace runnel::hdfs_bucket
