// Infers a --format for a time that is not detected, by trying common layouts of a date and of a
// time of day, joined by whatever separates them in the text. It is slow, and is used only on the
// few samples of a warning.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/time/zone.hpp"

namespace runnel::ts_extract {

struct InferredFormat {
  // The most likely first. There are several if the order of the date's fields is ambiguous.
  std::vector<std::string> patterns;
  std::string_view matched_text;
  bool has_time_of_day = false;
};

// Returns the formats for the first time in `text`. `patterns` is empty if there is none.
InferredFormat infer_format(std::string_view text, Zone& zone, int64_t now_millis);

}  // namespace runnel::ts_extract
