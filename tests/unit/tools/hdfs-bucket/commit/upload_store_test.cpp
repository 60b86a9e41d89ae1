#include "tools/hdfs-bucket/commit/upload_store.hpp"

#include <algorithm>

#include "common/log/log.hpp"
#include "tests/support/unit_test.hpp"
#include "tests/unit/tools/hdfs-bucket/commit/memory_storage.hpp"
#include "tools/hdfs-bucket/commit/commit_log.hpp"

namespace runnel::hdfs_bucket {
namespace {

struct RootFixture {
  struct WriterCrash {};

  RootFixture() { log::set_level(log::Level::error); }

  CommitLog create_log(StreamId writer_id) {
    return {storage,
            executor,
            {.writer_id = writer_id,
             .publish_callback = [](const std::string&) {},
             .loss_callback = [this](const DataLoss& loss) { lost_sources.push_back(loss.source); },
             .quarantine_grace_period = Duration::zero()}};
  }

  void commit_file(StreamId writer_id, const std::string& path) {
    create_log(writer_id).commit_files(
        [&](const Positions&) { return CommitBatch{{{"data", path}}}; });
  }

  // Writer 1 crashes as soon as a file whose path starts with `prefix` exists.
  void commit_until_crash(const std::string& path, const std::string& prefix) {
    hook = [&] {
      if (!list_paths(prefix).empty()) throw WriterCrash();
    };
    CHECK_THROWS_AS(commit_file(1, path), WriterCrash);
    hook = [] {};
  }

  std::vector<std::string> list_paths(std::string_view prefix) const {
    std::vector<std::string> paths;
    for (const auto& [path, contents] : files) {
      if (path.starts_with(prefix)) paths.push_back(path);
    }
    return paths;
  }

  MemoryStorage::Files files;
  std::function<void()> hook = [] {};
  std::vector<std::string> lost_sources;
  ShutdownToken shutdown{std::chrono::seconds(60)};
  StorageExecutor executor{shutdown, 1};
  MemoryStorage storage{files, [this] { hook(); }};
};

}  // namespace

TEST_CASE_METHOD(RootFixture, "an upload that is deleted after its commit is reported once") {
  commit_until_crash("day/part", "_runnel/log/");
  files.erase(list_paths("_runnel/uploads/").at(0));
  create_log(2).open_log();
  create_log(3).open_log();
  CHECK(lost_sources == std::vector<std::string>{"day"});
}

TEST_CASE_METHOD(RootFixture, "a published file that a reader deletes is not reported as lost") {
  commit_file(1, "day/part");
  CHECK(files.erase("day/part") == 1);
  create_log(2).open_log();
  CHECK(lost_sources.empty());
}

TEST_CASE_METHOD(RootFixture, "another writer quarantines a committed file that is refused") {
  commit_until_crash("a%/day/part.gz", "_runnel/log/");
  storage.read_only_directories = {"a%/day"};
  commit_file(2, "next/part");
  CHECK(list_paths("_rejected") ==
        std::vector<std::string>{"_rejected/unplaced/a%25%2Fday%2Fpart.gz"});
  CHECK((files.contains("next/part") && lost_sources.empty()));
}

TEST_CASE_METHOD(RootFixture, "a file that its encryption zone refuses is stored nowhere else") {
  storage.directory_attributes["zone"] = {"key", "zone"};
  storage.read_only_directories = {"zone/day"};
  hook = [&] {
    for (const auto& [path, contents] : files)
      REQUIRE((contents != "data" || path.starts_with("zone/")));
  };
  commit_file(1, "zone/day/a");
  CHECK(list_paths("zone") == std::vector<std::string>{"zone/_rejected/unplaced/zone%2Fday%2Fa"});
  storage.read_only_directories.insert("zone/_rejected/unplaced");
  CHECK_THROWS_AS(commit_file(1, "zone/day/b"), QuarantineError);
  commit_file(2, "zone/next/c");
  CHECK(list_paths("_runnel/uploads").empty());
}

TEST_CASE_METHOD(RootFixture,
                 "a committed reference whose directory refuses the rename blocks nobody") {
  storage.directory_attributes["day"] = {"another group"};
  commit_until_crash("day/part", "_runnel/log/");
  storage.read_only_directories = {"day"};
  commit_file(2, "next/part");
  CHECK(files.at(list_paths("day/.runnel-").at(0)) == "data");
  CHECK((list_paths("_runnel/uploads").empty() && lost_sources.empty()));
}

TEST_CASE_METHOD(RootFixture, "a file below a private directory is not uploaded outside it") {
  storage.directory_attributes = {{"private", {.mode = 0700}}, {"private/day", {.mode = 0755}}};
  DirectoryInspector inspector(storage);
  CHECK(!inspector.matches_uploads_directory("private/day/hour"));
  CHECK(inspector.matches_uploads_directory("public/day/hour"));
}

TEST_CASE_METHOD(RootFixture, "data that appears after its reference was deleted is collected") {
  storage.directory_attributes["day"] = {"another group"};
  commit_until_crash("day/part", "day/.runnel-");
  auto late_file = files.extract(list_paths("day/").at(0));
  CommitLog commit_log = create_log(2);
  commit_log.retire_writer(1);
  commit_log.collect_garbage();
  files.insert(std::move(late_file));
  create_log(3).collect_garbage();
  CHECK((list_paths("day/").empty() && list_paths("_runnel/uploads").empty()));
}

}  // namespace runnel::hdfs_bucket
