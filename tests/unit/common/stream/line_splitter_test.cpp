#include "common/stream/line_splitter.hpp"

#include "tests/support/property.hpp"

namespace runnel::test {
namespace {

// Returns each line enclosed in [] and each fragment in <>.
std::string split_lines(std::string_view input, size_t max_line_size,
                        const std::function<size_t()>& get_chunk_size) {
  LineSplitter splitter(max_line_size, max_line_size);
  std::string description;
  std::string buffered;
  for (bool is_at_end = false; !is_at_end;) {
    is_at_end = input.empty();
    const std::string_view chunk = input.substr(0, get_chunk_size());
    input.remove_prefix(chunk.size());
    buffered += chunk;
    std::string_view unread = buffered;
    while (const auto line = splitter.take_next_line(unread, is_at_end)) {
      ((description += line->is_fragment ? '<' : '[') += line->text) +=
          line->is_fragment ? '>' : ']';
    }
    buffered = std::string(unread);
  }
  return description;
}

std::string split_lines(std::string_view input, size_t max_line_size) {
  return split_lines(input, max_line_size, [] { return SIZE_MAX; });
}

}  // namespace

TEST_CASE("lines end in LF or CRLF, and the last needs neither") {
  CHECK(split_lines("a\nb\r\n\nc\rd\ne", 9) == "[a][b][][c\rd][e]");
  CHECK(split_lines("1234\r\n1234\n1234", 4) == "[1234][1234][1234]");
}

TEST_CASE("an oversized line becomes fragments that end at character boundaries") {
  CHECK(split_lines("123456789\nab\n", 4) == "<1234><5678><9>[ab]");
  CHECK(split_lines("12345678\r\nab", 4) == "<1234><5678>[ab]");
  CHECK(split_lines("ab错误\n", 4) == "<ab><错><误>");
}

TEST_CASE("lines do not depend on the chunk sizes, and no byte is lost") {
  check_property([] {
    const std::string input = generate_text({"a", "bcd", "\n", "\r\n", "\r", "错", "\x80"});
    const size_t max_line_size = generate_number(1, 12);
    std::string single_chunk_lines = split_lines(input, max_line_size);
    expect_equal(split_lines(input, max_line_size, [] { return generate_number(1, 9); }),
                 single_chunk_lines);
    std::string input_bytes = input;
    for (std::string* text : {&single_chunk_lines, &input_bytes}) {
      std::erase_if(*text, [](char c) { return std::string_view("[]<>\r\n").find(c) != SIZE_MAX; });
    }
    expect_equal(single_chunk_lines, input_bytes);
  });
}

}  // namespace runnel::test
