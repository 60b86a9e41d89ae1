// The priority that starts a syslog message, like "<14>". Framer uses it to detect the framing. The
// functions are inline because the syslog parser calls them for every event.
#pragma once

#include <array>
#include <string_view>

#include "common/base/ascii_scan.hpp"
#include "common/base/text.hpp"

namespace runnel {

inline constexpr int no_priority = -1;

// Removes a priority from the start of `bytes` and returns its value. Returns `no_priority` and
// removes nothing if there is none.
inline int take_priority(std::string_view& bytes) {
  constexpr int max_priority = 191;
  std::string_view remaining = bytes;
  if (!consume_prefix(remaining, "<")) return no_priority;
  const std::string_view digits =
      take_prefix_while(remaining, 8, is_digit, scan_ascii_prefix<1, ascii_digits>(remaining));
  const size_t size = digits.size();
  if (size == 0 || size > 3 || !consume_prefix(remaining, ">")) return no_priority;
  // A loop would mispredict, since two digits are about as frequent as three.
  static constexpr std::array hundreds_by_size{0, 0, 0, 100};
  static constexpr std::array tens_by_size{0, 0, 10, 10};
  const auto get_digit = [&](size_t index) { return digits[index] - '0'; };
  const int priority = get_digit(0) * hundreds_by_size[size] +
                       get_digit((size - 1) / 2) * tens_by_size[size] + get_digit(size - 1);
  if (priority > max_priority) return no_priority;
  bytes = remaining;
  return priority;
}

inline bool starts_with_priority(std::string_view bytes) {
  return take_priority(bytes) != no_priority;
}

}  // namespace runnel
