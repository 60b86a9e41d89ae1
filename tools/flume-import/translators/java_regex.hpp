// Translates Java regexes and replacement strings to PCRE2. Most syntax is the same in both. A
// construct whose meaning differs is rewritten, or rejected with a UsageError.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace runnel::flume_import {

struct PcrePattern {
  std::string text;
  bool needs_utf_mode = false;                // true if matching bytes would change the result
  std::vector<std::string> java_group_names;  // one per capture group; empty if it is unnamed

  // Returns the pattern between `prefix` and `suffix`, preceded by (*UTF) if it needs that mode.
  std::string to_pcre(std::string_view prefix = "", std::string_view suffix = "") const;
  // Returns the pattern for ev-edit. Without (*UTF), ev-edit matches characters in valid UTF-8 and
  // bytes in other text, so the mode is forced only for a pattern with \x escapes.
  std::string to_edit_pattern() const { return text.find("\\x") == text.npos ? text : to_pcre(); }
};

// Capture groups keep their numbers. The first groups are named after `group_names`, and the others
// become unnamed.
PcrePattern translate_regex(std::string_view java_pattern,
                            const std::vector<std::string>& group_names = {});

// Translates a replacement string for `pattern` to the syntax of ev-edit --replace.
std::string translate_replacement(std::string_view java_replacement, const PcrePattern& pattern);

// Returns the glob that matches the same file names as `java_pattern`, or nullopt if the pattern is
// too complex.
std::optional<std::string> convert_regex_to_glob(std::string_view java_pattern);

}  // namespace runnel::flume_import
