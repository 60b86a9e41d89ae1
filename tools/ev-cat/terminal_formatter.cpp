#include "tools/ev-cat/terminal_formatter.hpp"

#include "common/base/text.hpp"
#include "common/time/calendar.hpp"

namespace runnel::ev_cat {
namespace {

namespace colour {
constexpr std::string_view plain = "0";
constexpr std::string_view faint = "2";
constexpr std::string_view red = "1;31";
constexpr std::string_view green = "32";
constexpr std::string_view cyan = "36";
}  // namespace colour

}  // namespace

void TerminalFormatter::append_text(std::string_view colour, std::string_view text) {
  const std::string printable_text = escape_unprintable(text, "\t");
  line_ += has_colour_ && colour != colour::plain
               ? fmt::format("\x1b[{}m{}\x1b[0m", colour, printable_text)
               : printable_text;
}

std::string_view TerminalFormatter::format_record(const Record& record) {
  line_.clear();
  const auto [time, expansion_error] = time_template_.expand_record(record);
  const bool has_time = expansion_error.empty();
  if (has_time)
    append_text(colour::green,
                fmt::format("{}.{:03} ", time, compute_floor_mod(time_template_.get_time(), 1000)));

  // Continuation lines are indented, so that they cannot be mistaken for separate records.
  std::string_view line_break;
  for (const std::string_view line : split_text(record.get_body(), '\n')) {
    line_ += std::exchange(line_break, "\n    ");
    append_text(colour::plain, line);
  }
  if (record.is_tombstone()) append_text(colour::faint, "(tombstone)");

  std::string_view separator = "  ";
  for (const Header& record_header : record.get_headers()) {
    if (has_time && record_header.name == header::timestamp) continue;
    line_ += std::exchange(separator, " ");
    append_text(colour::faint, fmt::format("{}=", record_header.name));
    append_text(colour::cyan, record_header.value);
  }
  if (record.is_marked()) append_text(colour::red, fmt::format("  [{}]", record.get_error()));
  return line_;
}

}  // namespace runnel::ev_cat
