// The key bindings of the live view, and the decoding of the byte sequences that terminals send for
// them.
#pragma once

#include <string_view>

namespace runnel::ev_top {

enum class Key {
  up,
  down,
  page_up,
  page_down,
  home,
  end,
  previous_sort_key,
  next_sort_key,
  details,
  back,
  quit,
  other
};

// Consumes and returns the first key of `input`, which must not be empty.
Key consume_key(std::string_view& input);

}  // namespace runnel::ev_top
