// The flags of every tool that reads plain lines from files.
#pragma once

#include <string>

#include "common/stream/charset_converter.hpp"

namespace runnel {

struct TextOptions {
  std::string charset;
  char delimiter = '\n';

  void add_flags(Command& command) {
    command.add_option(CharsetConverter::get_flag(), charset);
    command.add_choice_option("--delimiter",
                              "What ends a plain line (default lf, which includes CRLF)", delimiter,
                              {{"lf", '\n'}, {"cr", '\r'}, {"nul", '\0'}});
  }
};

}  // namespace runnel
