#include "tests/support/property.hpp"

#include <rapidcheck.h>

#include <cstdlib>
#include <numeric>

#include "common/base/text.hpp"

namespace runnel::test {

void check_property(const std::function<void()>& property) {
  ::setenv("RC_PARAMS", "seed=20260615 max_success=2000", 0);
  const auto result = rc::detail::checkTestable([&] { property(); });
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  INFO(report.str());
  REQUIRE(result.is<rc::detail::SuccessResult>());
}

int64_t generate_number(int64_t min_value, int64_t max_value) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(min_value, max_value + 1));
}

std::string pick_choice(const std::vector<std::string>& choices) {
  return *rc::gen::elementOf(choices);
}

std::string generate_text(const std::vector<std::string>& fragments) {
  const auto chosen = *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(fragments));
  return std::accumulate(chosen.begin(), chosen.end(), std::string());
}

std::string generate_bytes() {
  const auto bytes = *rc::gen::container<std::vector<uint8_t>>(
      rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint8_t>()));
  return {bytes.begin(), bytes.end()};
}

std::string mutate_text(std::string text, const std::vector<std::string>& fragments) {
  for (int64_t remaining_edits = generate_number(0, 3); remaining_edits > 0; --remaining_edits) {
    const int64_t offset = generate_number(0, std::ssize(text));
    const int64_t removed = generate_number(0, 1);
    text.replace(offset, removed, generate_number(0, 2) == 0 ? "" : pick_choice(fragments));
  }
  return text;
}

void expect_true(bool condition, std::string_view description) {
  if (!condition) RC_FAIL(escape_unprintable(description));
}

void expect_equal(std::string_view actual, std::string_view expected) {
  if (actual != expected)
    RC_FAIL(escape_unprintable(actual) + "\nis not\n" + escape_unprintable(expected));
}

}  // namespace runnel::test
