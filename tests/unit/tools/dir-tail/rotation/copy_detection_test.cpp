#include "tools/dir-tail/rotation/copy_detection.hpp"

#include "tests/support/unit_test.hpp"
#include "tests/unit/tools/dir-tail/memory_file_system.hpp"
#include "tools/dir-tail/rotation/rotated_names.hpp"

namespace runnel::dir_tail {

TEST_CASE("a rotated name is longer, and extends the stem with a separator") {
  for (const char* path : {"/a/app.log.1", "/b/app-2026.log", "/a/app.1.log", "/a/app.log.old"}) {
    CAPTURE(path);
    CHECK(has_rotated_name(path, "/a/app.log"));
  }
  for (const char* path :
       {"/a/app.log", "/a/app.1", "/a/apple.log", "/a/app2.log", "/a/web.log.1"}) {
    CAPTURE(path);
    CHECK_FALSE(has_rotated_name(path, "/a/app.log"));
  }
  CHECK(has_rotated_name("/a/messages-20260101", "/a/messages"));
}

TEST_CASE("a numbered rotation adds a separator and a number or a date to the name") {
  for (const char* path : {"/a/app.log.1", "/a/app.log-20260101", "/a/app.log.2026-01-01_12",
                           "/a/old/app.log.2.gz", "/a/app.1.log", "/a/app-2026-01-01-1.log.zst",
                           "/a/app.log.gz", "/a/app.log.1.old.gz", "/a/app.log20260101"}) {
    CAPTURE(path);
    CHECK(is_numbered_rotation(path, "/a/app.log"));
  }
  for (const char* path : {"/a/app.log", "/a/app.log.", "/a/app.log12", "/a/app.log.old",
                           "/a/app-2.log", "/a/app-errors.log.1", "/a/app.log.1.tmp"}) {
    CAPTURE(path);
    CHECK_FALSE(is_numbered_rotation(path, "/a/app.log"));
  }
  CHECK(is_numbered_rotation("/a/messages.1", "/a/messages"));
}

TEST_CASE("a rotation's suffix is removed, and gives its date") {
  CHECK(remove_rotation_suffix("/a/0.log.20270103-100000.gz") == "/a/0.log");
  CHECK(remove_rotation_suffix("/a/log4.2") == "/a/log4");
  CHECK(remove_rotation_suffix("/a/123") == "/a/123");
  CHECK(parse_rotation_suffix("/a/0.log.20270103-100000.gz").date_digits == "20270103100000");
  CHECK(parse_rotation_suffix("/a/0.log.12").number == 12);
}

TEST_CASE("a prefix copy matches the original at both of its ends") {
  const std::string filler(3 * Fingerprint::sample_size, 'x');
  const auto is_copy = [&](const std::string& contents) {
    MemoryFileSystem disk;
    disk.write_file("/original", "start" + filler + "end");
    disk.write_file("/copy", contents);
    return is_prefix_copy(*disk.open_file("/copy"), contents.size(), *disk.open_file("/original"));
  };
  CHECK(is_copy("sta"));
  CHECK(is_copy("start" + filler));
  CHECK(is_copy("start" + filler + "end"));
  CHECK_FALSE(is_copy("START" + filler));
  CHECK_FALSE(is_copy("start" + filler + "END"));
  CHECK_FALSE(is_copy("start" + filler + "end and more"));
}

}  // namespace runnel::dir_tail
