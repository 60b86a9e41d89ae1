#include <algorithm>

#include "tests/support/property.hpp"
#include "tests/unit/tools/ev-top/test_records.hpp"
#include "tools/ev-top/group_cells.hpp"
#include "tools/ev-top/live_view.hpp"
#include "tools/ev-top/report.hpp"

namespace runnel::ev_top {

using namespace runnel::test;

TEST_CASE("the selected sender stays selected until the sort key changes") {
  use_utf8_locale();
  GroupAggregator aggregator({"origin"});
  for (const char* origin : {"10.0.0.10", "10.0.0.9", "10.0.0.9"})
    add_test_record(aggregator, origin);
  LiveView view(aggregator, SortKey::events);
  const auto get_selected_origin = [&] {
    const auto lines = view.render_frame({80, 24}, 0);
    return std::string(
        split_text(std::ranges::find_if(lines, &ViewLine::is_selected)->text, ' ').front());
  };
  CHECK(get_selected_origin() == "10.0.0.9");
  view.handle_key(Key::down);
  CHECK(get_selected_origin() == "10.0.0.10");
  for (int i = 0; i < 5; ++i) add_test_record(aggregator, "10.0.0.10");
  CHECK(get_selected_origin() == "10.0.0.10");
  view.handle_key(Key::previous_sort_key);
  CHECK(get_selected_origin() == "10.0.0.9");
}

TEST_CASE("a narrow screen shows the full origin first, and then the owner") {
  use_utf8_locale();
  GroupAggregator aggregator({"origin", "app", "owner"});
  Record record;
  for (const auto& [name, value] : {std::pair("origin", "10.200.30.100"),
                                    {"app", "checkout-service"},
                                    {"owner", "payments-team"},
                                    {"origin_name", "web1.example"}}) {
    record.add_header(name, value);
  }
  aggregator.add_record(record, 0, 0);
  const auto lines = LiveView(aggregator, SortKey::marked).render_frame({78, 10}, 0);
  CHECK(lines[2].text.starts_with("10.200.30.100 payments-team "));
  CHECK(lines[6].text.starts_with("10.200.30.100  checkout-service  payments-team  web1.example"));
}

TEST_CASE("a frame of arbitrary bytes has the size of the screen and no control characters") {
  use_utf8_locale();
  CHECK(escape_for_display("a\u2060b e\u0301 错") == "a\\u2060b e\u0301 错");
  check_property([] {
    const auto generate_unsafe_text = [] {
      return generate_text(
                 {"\x1b[2J", "\xc2\x9b", "错误", "\u200B", "\u0301", "\xff", "\n", "word "}) +
             generate_bytes();
    };
    GroupAggregator aggregator({"origin", "app"});
    for (int64_t count = generate_number(1, 8); count > 0; --count)
      add_test_record(aggregator, generate_unsafe_text(), generate_unsafe_text(), 9 - count,
                      generate_unsafe_text());
    LiveView view(aggregator, SortKey::marked);
    const ViewSize size{static_cast<size_t>(generate_number(1, 220)),
                        static_cast<size_t>(generate_number(1, 30))};
    for (int key_count = 0; key_count < 4; ++key_count) {
      view.handle_key(static_cast<Key>(generate_number(0, 9)));
      const auto lines = view.render_frame(size, 9);
      expect_true(lines.size() == size.height, "the line count equals the screen height");
      for (const ViewLine& line : lines)
        expect_true(get_display_width(line.text) <= size.width &&
                        escape_unprintable(line.text) == line.text,
                    line.text);
    }
    const std::string report = format_text_report(aggregator, SortKey::name, 5, 0);
    expect_equal(escape_unprintable(report, "\n"), report);
  });
}

}  // namespace runnel::ev_top
