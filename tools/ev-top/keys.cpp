#include "tools/ev-top/keys.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "common/base/text.hpp"

namespace runnel::ev_top {
namespace {

// In this table, '^' represents the prefix of an escape sequence: ESC [ or ESC O.
// clang-format off
constexpr auto key_bindings = std::to_array<std::pair<std::string_view, Key>>({
    {"^A", Key::up}, {"k", Key::up},
    {"^B", Key::down}, {"j", Key::down},
    {"^5~", Key::page_up},
    {"^6~", Key::page_down}, {" ", Key::page_down},
    {"^H", Key::home}, {"^1~", Key::home}, {"^7~", Key::home}, {"g", Key::home},
    {"^F", Key::end}, {"^4~", Key::end}, {"^8~", Key::end}, {"G", Key::end},
    {"^D", Key::previous_sort_key}, {"<", Key::previous_sort_key},
    {"^C", Key::next_sort_key}, {">", Key::next_sort_key}, {"s", Key::next_sort_key},
    {"\n", Key::details}, {"\r", Key::details},
    {"\x1b", Key::back},
    {"q", Key::quit},
});
// clang-format on

}  // namespace

Key consume_key(std::string_view& input) {
  std::string name;
  if (consume_prefix(input, "\x1b[") || consume_prefix(input, "\x1bO")) {
    name.append("^").append(
        take_prefix_while(input, SIZE_MAX, [](char c) { return c >= ' ' && c < '@'; }));
  }
  name += take_prefix_while(input, 1, [](char) { return true; });
  const auto* const found =
      std::ranges::find(key_bindings, name, [](const auto& binding) { return binding.first; });
  return found == key_bindings.end() ? Key::other : found->second;
}

}  // namespace runnel::ev_top
