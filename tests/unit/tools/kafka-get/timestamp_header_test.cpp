#include "tools/kafka-get/timestamp_header.hpp"

#include <fmt/format.h>

#include "tests/support/property.hpp"

namespace runnel::test {

TEST_CASE("an epoch in another unit becomes milliseconds, and milliseconds stay") {
  using kafka_get::convert_foreign_epoch;
  check_property([] {
    const int64_t seconds = generate_number(100'000'000, 9'999'999'999);
    const int64_t fraction = generate_number(0, 999);
    const std::string millis = fmt::format("{}{:03}", seconds, fraction);
    expect_true(convert_foreign_epoch(std::to_string(seconds)) == seconds * 1000, "seconds");
    for (const std::string& text :
         {fmt::format("{}.{:03}9", seconds, fraction), millis + "999", millis + "999999"}) {
      expect_true(convert_foreign_epoch(text) == seconds * 1000 + fraction, text);
    }
    expect_true(!convert_foreign_epoch(millis), "milliseconds are not converted");
    expect_true(!convert_foreign_epoch(generate_bytes() + "x"), "other text is not converted");
  });
}

}  // namespace runnel::test
