// Each fuzzer defines test_input(), which must neither crash nor violate an invariant that it
// checks.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace runnel::test {

void test_input(std::string_view input);

inline void require_invariant(bool condition, const char* description) {
  if (condition) return;
  std::fprintf(stderr, "invariant violated: %s\n", description);
  std::abort();
}

// Removes one byte from `input`, and returns its value modulo `limit`.
inline size_t take_choice(std::string_view& input, size_t limit) {
  if (input.empty()) return 0;
  const size_t choice = (input.front() & 0xFF) % limit;
  input.remove_prefix(1);
  return choice;
}

}  // namespace runnel::test

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" [[gnu::used]] inline int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  runnel::test::test_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
