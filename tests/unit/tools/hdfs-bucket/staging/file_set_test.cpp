#include "tools/hdfs-bucket/staging/file_set.hpp"

#include "common/base/filesystem.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel::hdfs_bucket {

using namespace test;

TEST_CASE("a batch that was truncated at any byte recovers its complete lines") {
  const TemporaryDirectory directory;
  const std::string lines = "one\n\nthree\n";
  for (size_t size = 0; size <= lines.size(); ++size) {
    const auto path = directory.get_path() / std::to_string(size);
    FileSet batch(path);
    batch.add_record(
        "my day/part-", [] { return FileAttributes{".log.gz", Codec::gzip, 7}; },
        [&](Buffer& output) { output.append_bytes(lines.substr(0, size)); });
    const ClosedFile closed = batch.close_files().at(0);
    const auto recovered = FileSet::recover_files(path);
    const std::string complete_lines = lines.substr(0, lines.substr(0, size).rfind('\n') + 1);
    REQUIRE(recovered.size() == (complete_lines.empty() ? 0 : 1));
    if (complete_lines.empty()) continue;
    CHECK(recovered[0].path == closed.path);
    CHECK(std::cmp_equal(recovered[0].record_count, std::ranges::count(complete_lines, '\n')));
    CHECK((recovered[0].codec == Codec::gzip && recovered[0].bucket_end_ms == 7));
    CHECK(read_file(recovered[0].local_path, 100) == complete_lines);
  }
}

TEST_CASE("a manifest whose end a power failure has filled with NUL bytes keeps its entries") {
  const TemporaryDirectory directory;
  replace_file(directory.get_path() / "0", "one\n");
  const std::string zero_fill(20, '\0');
  for (const auto& [start, file_count] : std::map<std::string, size_t>{
           {"", 0}, {"runnel-batch 2\n", 0}, {"runnel-batch 2\nnone 0 day/part-1", 1}}) {
    replace_file(directory.get_path() / "manifest", start + zero_fill);
    CHECK(FileSet::recover_files(directory.get_path()).size() == file_count);
  }
}

TEST_CASE("a batch of an unknown version is rejected, not discarded") {
  const TemporaryDirectory directory;
  replace_file(directory.get_path() / "manifest", "runnel-batch 3\n");
  CHECK(throws_error_containing("from a newer Runnel",
                                [&] { FileSet::recover_files(directory.get_path()); }));
}

}  // namespace runnel::hdfs_bucket
