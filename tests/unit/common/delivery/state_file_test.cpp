#include "common/delivery/state_file.hpp"

#include "tests/support/property.hpp"

namespace runnel::test::delivery {

TEST_CASE("a state file stores numbers and arbitrary bytes") {
  check_property([] {
    const std::string bytes = generate_text({"\\", "\n", "n", " ", "end"}) + generate_bytes();
    const std::string contents =
        serialize_state_file("test 1", "file 12 ff " + escape_state_text(bytes) + '\n');
    std::vector<StateLine> lines = parse_state_file(contents, "test 1", "state");
    expect_true(lines.size() == 1, contents);
    expect_equal(lines[0].read_word(), "file");
    expect_true(lines[0].read_number() == 12 && lines[0].read_number(16) == 255, contents);
    expect_equal(lines[0].read_escaped_text(), bytes);
  });
}

TEST_CASE("a state file that is truncated at any byte is rejected") {
  const std::string contents = serialize_state_file("test 1", "stream 1\nstream 2\n");
  for (size_t size = 0; size < contents.size(); ++size) {
    CHECK(throws_error_containing("cannot parse state, line ", [&] {
      parse_state_file(contents.substr(0, size), "test 1", "state");
    }));
  }
}

TEST_CASE("a parse error names the line, the expected text and the actual text") {
  const auto is_rejected_with = [](std::string_view error, const std::string& contents) {
    return throws_error_containing(error, [&] {
      for (StateLine& line : parse_state_file(contents, "test 1", "state")) line.read_number();
    });
  };
  CHECK(is_rejected_with(R"(state, line 1: expected "test 1", found "test 2")", "test 2\nend\n"));
  CHECK(is_rejected_with(R"(line 3: expected a number, found "x 2")", "test 1\n1\nx 2\nend\n"));
  CHECK(is_rejected_with(R"(line 2: expected a last line "end" with a line feed, found "1")",
                         "test 1\n1\n"));
  CHECK(is_rejected_with('"' + std::string(60, 'x') + "...\";", std::string(100, 'x')));
  CHECK(is_rejected_with("restore it, or upgrade", std::string(3, '\0')));
}

}  // namespace runnel::test::delivery
