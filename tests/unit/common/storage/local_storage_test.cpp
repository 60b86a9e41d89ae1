#include "common/storage/local/local_storage.hpp"

#include "tests/support/unit_test.hpp"

namespace runnel::test {

TEST_CASE("create_if_absent succeeds for one draft, and not for a deleted draft") {
  const TemporaryDirectory root;
  LocalStorage storage(root.get_path());
  storage.write_file("drafts/a", "first");
  storage.write_file("drafts/b", "second");
  CHECK(storage.create_if_absent("drafts/a", "log/1"));
  CHECK(!storage.create_if_absent("drafts/b", "log/1"));
  CHECK(storage.read_file_if_exists("log/1") == "first");
  CHECK(storage.list_files("drafts") == Storage::Listing{{"b", 6}});

  storage.remove_file("drafts/b");
  CHECK(!storage.create_if_absent("drafts/b", "log/2"));
  CHECK(!storage.read_file_if_exists("log/2"));
}

TEST_CASE("publish_upload is idempotent, and completes an interrupted move") {
  const TemporaryDirectory root;
  LocalStorage storage(root.get_path());
  storage.write_file("uploads/a", "data");
  CHECK(storage.publish_upload("uploads/a", "day/hour/part"));
  CHECK(!storage.publish_upload("uploads/a", "day/hour/part"));

  std::filesystem::create_hard_link(root.get_path() / "day/hour/part",
                                    root.get_path() / "uploads/a");
  CHECK(!storage.publish_upload("uploads/a", "day/hour/part"));
  CHECK(storage.list_files("uploads").empty());
  CHECK(storage.read_file_if_exists("day/hour/part") == "data");
}

TEST_CASE("publish_upload keeps the upload if a parent of the target is a file") {
  const TemporaryDirectory root;
  LocalStorage storage(root.get_path());
  storage.write_file("uploads/a", "data");
  storage.write_file("day", "");
  CHECK_THROWS_AS(storage.publish_upload("uploads/a", "day/part"), NotADirectoryError);
  CHECK(storage.get_file_size("uploads/a") == 4);
}

TEST_CASE("publish_upload keeps the upload if the backend rejects the move without a reason") {
  class RejectingStorage : public LocalStorage {
    using LocalStorage::LocalStorage;
    bool move_if_absent(const std::string& /*source_path*/,
                        const std::string& /*target_path*/) override {
      return false;
    }
  };
  const TemporaryDirectory root;
  RejectingStorage storage(root.get_path());
  storage.write_file("uploads/a", "data");
  CHECK_THROWS_AS(storage.publish_upload("uploads/a", "day/part"), RetryableError);
  CHECK(storage.get_file_size("uploads/a") == 4);
}

}  // namespace runnel::test
