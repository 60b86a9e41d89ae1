#include "tools/dir-tail/decoding/event_decoder.hpp"

#include <fmt/format.h>

#include "common/base/text.hpp"
#include "common/delivery/cursor.hpp"
#include "tests/support/property.hpp"

namespace runnel::dir_tail {
namespace {

using namespace test;

// Reads as dir-tail does: from the end of the last event, up to the current size of the file. Each
// event is described as TEXT@END, with a * if it is marked.
std::string decode_file(
    std::string_view file, const DecoderOptions& options,
    const std::function<size_t()>& get_growth_size = [] { return SIZE_MAX; }) {
  EventDecoder decoder(options);
  const LineFormat format = decoder.get_line_format().adapt_to_input(file);
  std::string description;
  std::vector<Event> events;
  for (size_t offset = 0, size = 0; size < file.size() || !events.empty();) {
    size += std::min(get_growth_size(), file.size() - size);
    const size_t base = offset;
    const bool starts_inside_line =
        base > 0 && !format.ends_with_character(file.substr(0, base), format.delimiter);
    decoder.decode_events({file.substr(base, size - base), format, base == 0, starts_inside_line,
                           size == file.size()},
                          events);
    for (const Event& event : events) {
      offset = base + event.end;
      description += fmt::format("{}{}@{} ", event.text, event.mark.empty() ? "" : "*", offset);
    }
  }
  return description;
}

std::string remove_marks(std::string description) {
  std::erase(description, '*');
  return description;
}

std::string format_cri_line(int second, std::string_view stream_and_tag, std::string_view text) {
  return fmt::format("2026-06-15T08:00:{:02}Z {} {}\n", second, stream_and_tag, text);
}

size_t generate_growth_size() { return generate_number(1, 90); }

}  // namespace

TEST_CASE("a multi-line event ends before the next line that matches") {
  CHECK(decode_file("x\nE1\n a\n\n b\n\nE2\nE3\n 456789012\nE",
                    {.multiline = "^E", .max_event_size = 12}) ==
        "x@2 E1\n a\n\n b@13 E2@16 E3*@19  456789012*@30 E@31 ");
}

TEST_CASE("a position identifies the same event however the file grew") {
  check_property([&] {
    const std::string file = generate_text({"E", "a", "bcdef", "\n", "\r\n", "\nE", "错"});
    DecoderOptions options{.max_event_size = 12};
    if (generate_number(0, 1) == 0) options.multiline = "^E";
    expect_equal(remove_marks(decode_file(file, options, [] { return generate_number(1, 9); })),
                 remove_marks(decode_file(file, options)));
  });
}

TEST_CASE("UTF-16 is split only at a whole delimiter, in either byte order") {
  using namespace std::string_literals;
  const DecoderOptions options{.text = {.charset = "UTF-16"}};
  // U+0A41 and U+4E0A each contain the byte of LF.
  CHECK(decode_file("\xFF\xFE\x41\n\0N\r\0\n\0\nN\n\0"s, options) == "\u0A41一@10 上@14 ");
  CHECK(decode_file("\xFE\xFF\n\x41N\0\0\r\0\nN\n\0\n"s, options, [] { return 1; }) ==
        "\u0A41一@10 上@14 ");
}

TEST_CASE("the partial lines of a container are joined for each stream") {
  const std::string file =
      format_cri_line(0, "stdout P", "ab") + format_cri_line(0, "stderr F", "warn") +
      format_cri_line(0, "stdout F", "cd") + "other\n" + format_cri_line(0, "stderr P:x", "e");
  CHECK(decode_file(file, {.is_container_log = true}) == "warn@68 abcd@101 other*@107 e*@141 ");
}

TEST_CASE("an event of a quiet stream holds back the other stream for one second of its time") {
  EventDecoder decoder({.multiline = "^E", .is_container_log = true});
  std::string file = format_cri_line(0, "stderr F", "E quiet") +
                     format_cri_line(0, "stdout F", "E1") + format_cri_line(1, "stdout F", "E2");
  std::vector<Event> events;
  decoder.decode_events({file}, events);
  CHECK(events.empty());
  file += format_cri_line(2, "stdout F", "E3");
  decoder.decode_events({file}, events);
  CHECK(events.size() == 3);
}

TEST_CASE("a container's events are the same however its file grew, and contain each byte once") {
  check_property([&] {
    std::string file;
    std::string expected_letters;
    for (int64_t count = generate_number(0, 25), second = 0; count > 0; --count) {
      second = std::min<int64_t>(second + generate_number(0, 9) / 7 * generate_number(1, 35), 59);
      const std::string text = pick_choice({"E", "", "a", "b", "cc"});
      file += format_cri_line(static_cast<int>(second),
                              pick_choice({"stdout P", "stdout F", "stderr P", "stderr F"}), text);
      expected_letters += text;
    }
    DecoderOptions options{.is_container_log = true, .max_event_size = 40};
    if (generate_number(0, 1) == 0) options.multiline = "^E";
    std::string events = decode_file(file, options);
    expect_equal(decode_file(file, options, generate_growth_size), events);
    std::erase_if(events, [](char c) { return !is_letter(c); });
    std::ranges::sort(events);
    std::ranges::sort(expected_letters);
    expect_equal(events, expected_letters);
  });
}

TEST_CASE("a mutated container line is parsed or refused") {
  check_property([] {
    const std::string line = mutate_text(
        pick_choice({R"({"log":"a\n","stream":"stderr","time":"2026-06-15T08:00:00.123456789Z"})",
                     "2026-06-15T08:00:00.1+02:00 stdout F a"}),
        {"\"", " ", "\\", "P", ":", "}"});
    const auto parsed = ContainerLineParser().parse_line(line);
    expect_true(!parsed || parsed->text.size() < line.size(), line);
  });
}

TEST_CASE("a formatted cursor is parsed, and a truncated one is rejected") {
  check_property([] {
    const auto address = static_cast<uint32_t>(generate_number(0, UINT32_MAX));
    const StreamId stream = generate_number(INT64_MIN / 2, INT64_MAX / 2);
    const std::string text = Cursor::format_prefix(address, stream) + "42";
    const Cursor cursor = Cursor::parse_cursor(text).value_or(Cursor());
    expect_true(cursor.address == address && cursor.stream == stream && cursor.position == 42,
                text);
    expect_true(!Cursor::parse_cursor(text.substr(0, generate_number(0, Cursor::prefix_size))),
                text);
  });
}

}  // namespace runnel::dir_tail
