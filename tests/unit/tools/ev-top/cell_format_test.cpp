#include <fmt/format.h>

#include "tests/support/unit_test.hpp"
#include "tools/ev-top/group_cells.hpp"

namespace runnel::ev_top {

TEST_CASE("numbers are formatted compactly, and never rounded to 0 or 100%") {
  CHECK(fmt::format("{} {} {} {} {}", format_compact_count(999), format_compact_count(999.7),
                    format_compact_count(12'345), format_compact_count(0.4),
                    format_compact_count(0.001)) == "999 1.0k 12k 0.4 <0.1");
  CHECK(fmt::format("{} {}", format_compact_bytes(12), format_compact_bytes(3 << 20)) ==
        "12B 3.0M");
  CHECK(fmt::format("{} {} {}", format_percentage(1e-6), format_percentage(0.052),
                    format_percentage(0.9999)) == "<0.1% 5.2% >99%");
  CHECK(fmt::format("{} {} {}", format_compact_duration(20), format_compact_duration(-90'000),
                    format_compact_duration(86'400'000)) == "20ms -1.5m 1.0d");
}

}  // namespace runnel::ev_top
