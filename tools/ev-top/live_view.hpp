// The state of the live view: handles keys and renders the lines of each frame. It does no terminal
// I/O; see Screen.
#pragma once

#include <string>
#include <vector>

#include "tools/ev-top/keys.hpp"
#include "tools/ev-top/ranking.hpp"

namespace runnel::ev_top {

struct ViewLine {
  enum class Style { plain, bold, faint, heading };

  std::string text;  // at most ViewSize::width columns
  Style style = Style::plain;
  bool has_errors = false;
  bool is_selected = false;
};

struct ViewSize {
  size_t width;
  size_t height;
};

class LiveView {
 public:
  LiveView(const GroupAggregator& aggregator, SortKey sort_key)
      : aggregator_(aggregator), sort_key_(sort_key) {}

  SortKey get_sort_key() const { return sort_key_; }

  void handle_key(Key key);

  // Returns exactly `size.height` lines. `second` is on the clock of GroupAggregator::add_record().
  std::vector<ViewLine> render_frame(ViewSize size, int64_t second);

 private:
  size_t update_selection(const std::vector<TableRow>& rows);
  void add_table(std::span<const TableRow> rows, size_t selected_index);
  void add_details(const TableRow& row);
  void add_line(std::string_view text, ViewLine line = {});
  void add_wrapped_field(std::string_view label, std::string_view text);

  const GroupAggregator& aggregator_;
  SortKey sort_key_;
  bool is_detail_mode_ = false;
  // The key of the selected group, which stays selected when its rank changes. If unset, the first
  // row is selected.
  std::optional<std::string> selected_key_;
  int64_t pending_row_offset_ = 0;  // selection movement requested since the last frame
  size_t first_visible_row_ = 0;

  ViewSize size_{};
  int64_t second_ = 0;
  std::vector<ViewLine> lines_;
};

}  // namespace runnel::ev_top
