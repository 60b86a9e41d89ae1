// Removes a terminal's escape sequences, which loggers put before and inside a timestamp.
#pragma once

#include <string>
#include <string_view>

namespace runnel::ts_extract {

inline constexpr char escape_byte = '\x1b';

// Replaces the content of `output` with `text`, less its ECMA-48 escape sequences.
void strip_escape_sequences(std::string_view text, std::string& output);

}  // namespace runnel::ts_extract
