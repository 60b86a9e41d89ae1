// Implements --locale by rewriting month names, AM and PM to English before a time is parsed. The
// names are built in, since few servers have other locales installed.
//
// A word is translated if it stands near a digit and is a prefix, of at least three letters, of the
// names of exactly one month. That covers the abbreviations of glibc, Java and Windows, which
// differ. Letter case is ignored, and the text may be UTF-8 or Latin-1.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace runnel::ts_extract {

class MonthTranslator {
 public:
  // `locale` is a language like "de", with an optional region and charset, as in "de_AT.UTF-8".
  // Throws UsageError if the language is not supported.
  explicit MonthTranslator(std::string_view locale);

  // Returns the languages whose month names need translation.
  static std::vector<std::string_view> list_languages();

  // The result is valid until the next call.
  std::string_view translate_text(std::string_view text);

 private:
  struct MonthName {
    std::u32string letters;  // in lower case
    size_t month_index;
  };

  // Returns the English abbreviation for `word`, or an empty string.
  std::string_view find_abbreviation(std::u32string_view word) const;
  std::string_view translate_day_period(std::string_view before) const;

  std::vector<MonthName> names_;
  std::pair<std::u32string_view, std::u32string_view> day_periods_;  // AM and PM
  std::u32string word_;
  std::string output_;
};

}  // namespace runnel::ts_extract
