// Property tests. RapidCheck is slow to compile, so only property.cpp includes it, and properties
// generate their inputs through these functions. A failing input is shrunk and printed.
//
// The seed is fixed. RC_PARAMS="seed=7 max_success=100000" selects another seed and more
// iterations.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/unit_test.hpp"

namespace runnel::test {

void check_property(const std::function<void()>& property);

// The rest may be called only inside a property.
int64_t generate_number(int64_t min_value, int64_t max_value);
std::string pick_choice(const std::vector<std::string>& choices);
std::string generate_text(const std::vector<std::string>& fragments);
std::string generate_bytes();
// Applies up to three edits, each of which removes a byte or inserts one of `fragments`, or both.
std::string mutate_text(std::string text, const std::vector<std::string>& fragments);
void expect_true(bool condition, std::string_view description);
void expect_equal(std::string_view actual, std::string_view expected);

}  // namespace runnel::test
