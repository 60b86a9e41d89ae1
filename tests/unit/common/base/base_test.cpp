#include <fcntl.h>
#include <fmt/format.h>

#include "common/base/ascii_scan.hpp"
#include "common/base/digits.hpp"
#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "tests/support/property.hpp"

namespace runnel::test {

TEST_CASE("durations are parsed with units and fractions") {
  CHECK(parse_duration("250ms").count() == 250);
  CHECK(parse_duration("1.5s").count() == 1500);
  CHECK(parse_duration("30").count() == 30'000);
  CHECK(parse_duration("1h30m").count() == 5'400'000);
  CHECK(parse_duration("0.1ms").count() == 1);
  for (const char* invalid : {"", "m", "-1s", "10M", "1h30", "1..5s", "99999999999d", "1 s"}) {
    CHECK(throws_error_containing("not a duration", [&] { parse_duration(invalid); }));
  }
}

TEST_CASE("sizes are parsed in powers of 1024") {
  CHECK(parse_size("512") == 512);
  CHECK(parse_size("128M") == 128 * mebibyte);
  CHECK(parse_size("1.5kb") == 1536);
  CHECK(parse_size("2GiB") == 2048 * mebibyte);
  for (const char* invalid : {"", "K", "-1", "1K2", "1X", "99999999T"}) {
    CHECK(throws_error_containing("not a size", [&] { parse_size(invalid); }));
  }
}

TEST_CASE("any text is a quantity or a usage error") {
  check_property([] {
    const int64_t number = generate_number(0, 1'000'000);
    expect_true(parse_size(fmt::format("{}K", number)) == number * kibibyte, "a size");
    expect_true(parse_duration(fmt::format("{}m{}ms", number, 7)).count() == number * 60'000 + 7,
                "a time");
    const std::string text = mutate_text("12.5m", {"9999999999", ".", "s", "b", "-"});
    try {
      expect_true(parse_size(text) <= INT64_MAX && parse_duration(text).count() >= 0, text);
    } catch (const UsageError& error) {
      expect_true(std::string_view(error.what()).find(text) != std::string_view::npos, text);
    }
  });
}

TEST_CASE("printable text cannot control a terminal") {
  CHECK(escape_unprintable("a\x1b[2J\x7f\xc2\x9b\xff错\n") ==
        R"(a\u001b[2J\u007f\u009b\xff错\u000a)");
  CHECK(escape_unprintable("a\tb\n", "\n\t") == "a\tb\n");
  check_property([] {
    const std::string text = escape_unprintable(generate_bytes());
    expect_true(is_utf8(text) && std::ranges::none_of(text, [](char c) { return (c & 0xE0) == 0; }),
                text);
  });
}

TEST_CASE("thirteen digits parse to the same value as with parse_integer") {
  check_property([] {
    const std::string text =
        mutate_text(std::to_string(generate_number(100'000'000'000, 9'999'999'999'999)),
                    {"0", "9", ":", "/", "?", "\xB0", "\xCA", "-"});
    const bool is_supported = text.size() == 13 && text[0] != '0' && text[0] != '-';
    expect_true(
        parse_thirteen_digits(text) == (is_supported ? parse_integer<int64_t>(text) : std::nullopt),
        text);
  });
}

TEST_CASE("trailing digits parse to the same value as with parse_integer") {
  check_property([] {
    const std::string digits = mutate_text(
        std::to_string(generate_number(0, INT64_MAX - 1)).substr(0, generate_number(0, 18)),
        {"0", "9", ":", "/", "\xB0", "+"});
    const bool is_supported = digits.size() <= 16 && std::ranges::all_of(digits, is_digit);
    expect_true(parse_trailing_digits("0123456789abcde/" + digits, digits.size()) ==
                    (is_supported ? parse_integer<int64_t>(digits) : std::nullopt),
                digits);
  });
}

TEST_CASE("format_integer matches std::to_string") {
  const auto check_value = [](int64_t value) {
    std::vector<char> buffer(integer_buffer_size);
    expect_equal({buffer.data(), format_integer(value, buffer.data())}, std::to_string(value));
  };
  check_property([&] {
    int64_t power = 1;
    for (int64_t exponent = generate_number(0, 18); exponent > 0; --exponent) power *= 10;
    for (const int64_t value :
         {power - 1, power, -power, generate_number(0, power), INT64_MIN, INT64_MAX})
      check_value(value);
  });
}

TEST_CASE("scan_ascii_prefix matches a loop over single bytes") {
  check_property([] {
    const std::string text =
        mutate_text("az09az09az09az09az", {"`", "{", "/", ":", "\x80", "\xE1", "\xFF"});
    std::string_view remaining = text;
    const size_t prefix_size = take_prefix_while(remaining, 16, [](char c) {
                                 return is_digit(c) || (c >= 'a' && c <= 'z');
                               }).size();
    expect_true(scan_ascii_prefix<2, ascii_lower_case, ascii_digits>(text) ==
                    (text.size() < 16 ? 0 : prefix_size),
                text);
  });
}

TEST_CASE("a formatted duration has the largest exact unit, and parses to the same value") {
  CHECK(format_duration(Duration(0)) == "0s");
  CHECK(format_duration(Duration(1500)) == "1500ms");
  CHECK(format_duration(Duration(90'000)) == "90s");
  CHECK(format_duration(std::chrono::hours(48)) == "2d");
  check_property([] {
    const Duration duration = Duration(generate_number(0, 5000)) *
                              parse_duration(pick_choice({"1ms", "1s", "1m", "1h"})).count();
    expect_true(parse_duration(format_duration(duration)) == duration, format_duration(duration));
  });
}

TEST_CASE("a failed system call keeps its errno") {
  const auto catch_errno = [](const std::function<void()>& call) {
    try {
      call();
    } catch (const SystemError& error) {
      return error.get_errno();
    }
    return 0;
  };
  const TemporaryDirectory directory;
  CHECK(catch_errno([&] { File(directory.get_path() / "missing", O_RDONLY); }) == ENOENT);
  const File full_device("/dev/full", O_WRONLY);
  CHECK(catch_errno([&] { full_device.write_bytes("x"); }) == ENOSPC);
  CHECK_THROWS_AS(full_device.write_bytes("x"), DiskFullError);
  CHECK(throws_error_containing("cannot write to /dev/full: No space left on device",
                                [&] { full_device.write_bytes("x"); }));
}

}  // namespace runnel::test
