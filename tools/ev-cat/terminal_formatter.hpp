// Formats a record for a terminal: its time, its body, its other headers and its mark. Control
// characters in the record are escaped, so only this class's colour sequences reach the terminal.
#pragma once

#include <string>

#include "common/template/template.hpp"

namespace runnel::ev_cat {

class TerminalFormatter {
 public:
  TerminalFormatter(const std::string& zone, bool has_colour)
      : time_template_("%F %T", {zone}), has_colour_(has_colour) {}

  // The result is valid until the next call.
  std::string_view format_record(const Record& record);

 private:
  void append_text(std::string_view colour, std::string_view text);

  Template time_template_;
  bool has_colour_;
  std::string line_;
};

}  // namespace runnel::ev_cat
