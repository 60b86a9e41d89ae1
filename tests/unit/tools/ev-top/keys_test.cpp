#include <map>

#include "common/base/text.hpp"
#include "tests/support/property.hpp"
#include "tools/ev-top/keys.hpp"

namespace runnel::ev_top {

using namespace runnel::test;

TEST_CASE("any concatenation of terminal key sequences is decoded in order") {
  const std::map<std::string, Key> key_bindings{
      {"\x1b[A", Key::up},    {"\x1bOA", Key::up},       {"\x1b[6~", Key::page_down},
      {"\x1b[1~", Key::home}, {"\x1b[F", Key::end},      {"q", Key::quit},
      {"\x1b", Key::back},    {"\x1b[1;5A", Key::other}, {"\x1bOq", Key::other},
      {"^", Key::other},      {"A", Key::other},         {"\xff", Key::other}};
  check_property([&] {
    std::string bytes;
    std::vector<Key> expected_keys;
    for (int64_t remaining = generate_number(1, 6); remaining > 0; --remaining) {
      const auto key =
          std::next(key_bindings.begin(), generate_number(0, std::ssize(key_bindings) - 1));
      bytes += key->first;
      expected_keys.push_back(key->second);
    }
    bytes += pick_choice({"", "\x1b[", "\x1b[1;"});  // a truncated escape sequence
    std::string_view input = bytes;
    for (const Key key : expected_keys)
      expect_true(consume_key(input) == key, escape_unprintable(bytes));
    expect_true(input.empty() || (consume_key(input) == Key::other && input.empty()),
                escape_unprintable(bytes));
  });
}

}  // namespace runnel::ev_top
