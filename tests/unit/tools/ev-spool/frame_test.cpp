#include <fcntl.h>
#include <fmt/format.h>

#include "tests/support/property.hpp"
#include "tools/ev-spool/frame.hpp"

namespace runnel::ev_spool {

using namespace test;

TEST_CASE("corruption loses only the frames that it overlaps, and produces no false frame") {
  const TemporaryDirectory directory;
  const auto path = directory.get_path() / "segment";
  check_property([&] {
    Buffer bytes;
    std::vector<std::pair<size_t, std::string>> frames;  // the end offset and the records
    for (int64_t remaining = generate_number(1, 5); remaining > 0; --remaining) {
      const std::string records =
          fmt::format("{}{}\n", remaining, generate_text({"a", "RS\1", "\n"}));
      append_frame(records, {{remaining, 7}}, bytes);
      frames.emplace_back(bytes.size(), records);
    }
    std::string text(bytes.get_view());
    const size_t damaged_offset = generate_number(0, std::ssize(text) - 1);
    text[damaged_offset] = static_cast<char>(text[damaged_offset] ^ generate_number(1, 255));
    File(path, O_WRONLY | O_CREAT).write_bytes(text);

    std::string expected;
    size_t begin = 0;
    for (const auto& [end, records] : frames) {
      if (damaged_offset < begin || damaged_offset >= end) expected += records;
      begin = end;
    }
    std::string actual;
    const File segment(path, O_RDONLY);
    uint64_t offset = 0;
    while (const auto frame = find_frame(segment, offset, text.size(), bytes)) {
      offset = frame->end;
      actual += frame->records;
      expect_true(frame->positions == Positions{{frame->records.front() - '0', 7}},
                  "the frame has its positions");
    }
    expect_equal(actual, expected);
  });
}

}  // namespace runnel::ev_spool
