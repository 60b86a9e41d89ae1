// Distinguishes the text that a logger writes before its timestamp from the prose of a message:
//
//   [INFO] web-1 2026-06-15 08:00:00 ...         a few levels, hosts and ids, but no plain word
//   192.0.2.1 - ann [15/Jun/2026:08:00:00 ...    in brackets: anything but two plain words in a row
//   level=info ts=2026-06-15T08:00:00Z ...       one of `time_keys`
//
// A timestamp that is quoted after a word, is an argument, or is part of a name is in a message.
#pragma once

#include <string_view>

#include "common/base/text.hpp"

namespace runnel::ts_extract {

// A logger's timestamp starts within this many bytes of the line's start.
inline constexpr size_t max_prefix_size = 256;

inline bool is_word_character(char c) { return is_letter(c) || is_digit(c); }

// Returns whether `word` indicates message text: letters of any script with an optional trailing
// ':' or ',' that are not a log level, or an exception class name, which precedes a message.
bool is_plain_word(std::string_view word);

// Returns the key at the end of `prefix`, such as "ts" for `... ts="`, or an empty string.
std::string_view get_trailing_key(std::string_view prefix);

bool is_logger_prefix(std::string_view prefix);

}  // namespace runnel::ts_extract
