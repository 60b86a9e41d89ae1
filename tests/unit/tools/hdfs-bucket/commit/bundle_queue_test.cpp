#include "tools/hdfs-bucket/commit/bundle_queue.hpp"

#include <algorithm>

#include "common/base/filesystem.hpp"
#include "tests/support/property.hpp"
#include "tests/unit/tools/hdfs-bucket/commit/memory_storage.hpp"

namespace runnel::hdfs_bucket {
namespace {

constexpr int64_t present_ms = 1'800'000'000'000;
constexpr size_t scattered_file_count = 40;

// Unlike its base, it uploads the contents of a local file.
class FileUploadStorage : public MemoryStorage {
 public:
  using MemoryStorage::MemoryStorage;
  void upload_file(const std::filesystem::path& local_path, const std::string& path,
                   FileAccess /*access*/) override {
    write_file(path, read_file(local_path, SIZE_MAX));
  }
};

struct BundleWriter {
  void commit_scattered_files() {
    replace_file(directory.get_path() / "data", "data");
    CommitBatch batch;
    for (size_t i = 0; i < scattered_file_count; ++i) {
      batch.files.push_back({.local_path = directory.get_path() / "data",
                             .path = fmt::format("day{}/part", i),
                             .record_count = 1});
    }
    batch = queue.pack_scattered_files(batch, directory.get_path());
    commit_log.commit_files([&](const Positions&) { return batch; });
    queue.update_queue();
  }

  void unpack_files(size_t file_count) {
    queue.unpack_files(file_count, directory.get_path(),
                       [&](const auto& build_batch) { commit_log.commit_files(build_batch); });
  }

  // Like a reader that moves the published files away, so that a duplicate would show.
  size_t remove_published_files() {
    return std::erase_if(files, [](const auto& file) { return file.first.starts_with("day"); });
  }

  MemoryStorage::Files& files;
  StreamId writer_id;
  test::TemporaryDirectory directory;
  ShutdownToken shutdown{std::chrono::seconds(60)};
  StorageExecutor executor{shutdown, 1};
  FileUploadStorage storage{files, [] {}};
  CommitLog commit_log{storage, executor, {writer_id, [](const std::string&) {}}};
  BundleQueue queue{storage, executor, commit_log, writer_id};
};

// Returns the number of files that are selected among 500 scattered ones and `healthy_file`.
ptrdiff_t count_scattered_files(ScatterDetector& detector, const ClosedFile& healthy_file) {
  std::vector<ClosedFile> files;
  for (int64_t i = 1; i <= 500; ++i) {
    files.push_back({.path = fmt::format("{}/part", i), .record_count = 1, .event_time_ms = i});
  }
  std::vector<const ClosedFile*> small_files{&healthy_file};
  for (const ClosedFile& file : files) small_files.push_back(&file);
  return std::ranges::count(detector.select_scattered_files(small_files, present_ms), true);
}

}  // namespace

TEST_CASE("a file is exempt from packing by its time, size, sender or directory") {
  for (const ClosedFile& healthy_file :
       {ClosedFile{.path = "now/part", .record_count = 1, .event_time_ms = present_ms},
        ClosedFile{.path = "now/part", .record_count = 9},
        ClosedFile{.path = "now/part", .record_count = 1, .sender = "another"}}) {
    ScatterDetector detector;
    CHECK(count_scattered_files(detector, healthy_file) == 500);
  }
  const ClosedFile ordinary_file{.path = "now/part", .record_count = 1};
  ScatterDetector detector;
  CHECK(detector.select_scattered_files({&ordinary_file}, present_ms) == std::vector{false});
  CHECK(count_scattered_files(detector, ordinary_file) == 500);
  ScatterDetector new_detector;
  CHECK(count_scattered_files(new_detector, ordinary_file) == 501);
}

TEST_CASE("a stale writer does not publish a bundle that another has finished and retired") {
  MemoryStorage::Files files;
  BundleWriter first{files, 1};
  first.commit_scattered_files();
  CHECK(first.remove_published_files() == 0);
  first.unpack_files(8);
  CHECK(first.remove_published_files() == 8);

  BundleWriter second{files, 2};
  second.commit_log.open_log();
  std::vector<std::string> due_directories{"day7", "day8"};
  second.queue.remove_incomplete_directories(due_directories);
  CHECK(due_directories == std::vector<std::string>{"day7"});
  second.queue.adopt_all_bundles();
  second.unpack_files(100);
  second.commit_log.collect_garbage();
  CHECK(second.remove_published_files() == scattered_file_count - 8);
  CHECK(second.commit_log.get_published_positions().empty());

  first.unpack_files(8);
  CHECK(first.remove_published_files() == 0);
  CHECK(
      (first.queue.get_bundle_count() == 0 && first.storage.list_files(bundles_directory).empty()));
}

TEST_CASE("a file of an encryption zone is not packed") {
  MemoryStorage::Files files;
  BundleWriter writer{files, 1};
  writer.storage.directory_attributes["day3"] = {"key", "day3"};
  writer.commit_scattered_files();
  CHECK((files.contains("day3/part") && writer.remove_published_files() == 1));
}

TEST_CASE("a bundle round-trips, and a corrupt one is rejected or parses without a crash") {
  test::check_property([] {
    const std::string text = serialize_bundle(
        {{{.path = "a b/\n", .bucket_end_ms = test::generate_number(0, INT64_MAX - 1)},
          test::generate_bytes()},
         {{.path = "c", .record_count = 3}, test::generate_bytes()}});
    test::expect_true(serialize_bundle(parse_bundle(text, "f")) == text, text);
    try {
      parse_bundle(test::mutate_text(text, {" ", "9", "99999999999999999999"}), "f");
    } catch (const FatalError& error) {
      test::expect_true(std::string_view(error.what()).starts_with("cannot parse the bundle f"),
                        error.what());
    }
  });
}

}  // namespace runnel::hdfs_bucket
