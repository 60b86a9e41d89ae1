#include "tools/ts-extract/month_translator.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/time/calendar.hpp"

namespace runnel::ts_extract {
namespace {

struct Language {
  std::string_view code;
  std::string_view months;  // a slash separates inflections and irregular abbreviations
};

// clang-format off
constexpr auto languages = std::to_array<Language>({
    {"de", "januar/jänner februar/feber märz/maerz/mrz april mai juni juli august september oktober november dezember"},
    {"fr", "janvier février/fevrier mars avril mai juin juillet août/aout septembre octobre novembre décembre/decembre"},
    {"es", "enero febrero marzo abril mayo junio julio agosto septiembre/setiembre octubre noviembre diciembre"},
    {"pt", "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro"},
    {"it", "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre"},
    {"nl", "januari februari maart/mrt april mei juni juli augustus september oktober november december"},
    {"sv", "januari februari mars april maj juni juli augusti september oktober november december"},
    {"da", "januar februar marts april maj juni juli august september oktober november december"},
    {"nb", "januar februar mars april mai juni juli august september oktober november desember"},
    {"fi", "tammikuuta helmikuuta maaliskuuta huhtikuuta toukokuuta kesäkuuta heinäkuuta elokuuta syyskuuta lokakuuta marraskuuta joulukuuta"},
    {"pl", "styczeń/stycznia luty/lutego marzec/marca kwiecień/kwietnia maja czerwiec/czerwca lipiec/lipca sierpień/sierpnia wrzesień/września października listopada grudzień/grudnia"},
    {"cs", "leden/ledna února březen/března duben/dubna květen/května červen/června/čvn/čen červenec/července/čvc/čec srpen/srpna září říjen/října listopadu prosinec/prosince"},
    {"hu", "január február március április május június július augusztus szeptember október november december"},
    {"ro", "ianuarie februarie martie aprilie mai iunie iulie august septembrie octombrie noiembrie decembrie"},
    {"tr", "ocak şubat mart nisan mayıs/mayis haziran temmuz ağustos eylül ekim kasım/kasim aralık/aralik"},
    {"id", "januari februari maret april mei juni juli agustus/agt september oktober november desember"},
    {"ru", "январь/января февраль/февраля марта апрель/апреля май/мая июнь/июня июль/июля августа сентябрь/сентября октябрь/октября ноябрь/ноября декабрь/декабря"},
    {"uk", "січень/січня лютий/лютого березень/березня квітень/квітня травень/травня червень/червня липень/липня серпень/серпня вересень/вересня жовтень/жовтня листопада грудень/грудня"}});
// clang-format on

// Their month names are English, or numbers that every format accepts.
constexpr auto built_in_languages =
    std::to_array<std::string_view>({"en", "zh", "ja", "ko", "c", "posix"});

constexpr size_t min_abbreviation_size = 3;

// Covers the letters of `languages`.
char32_t fold_case(char32_t letter) {
  if ((letter >= U'A' && letter <= U'Z') || (letter >= U'À' && letter <= U'Þ') ||
      (letter >= U'А' && letter <= U'Я'))
    return letter + 0x20;
  if (letter >= U'Ѐ' && letter <= U'Џ') return letter + 0x50;
  if (letter == U'İ') return U'i';
  if ((letter >= U'Ā' && letter < U'İ') || (letter >= U'Ŋ' && letter <= U'ŷ')) return letter | 1;
  if ((letter >= U'Ĺ' && letter <= U'ň') || (letter >= U'Ź' && letter <= U'ž'))
    return letter + letter % 2;
  return letter;
}

// Removes the word at the start of `text`, and stores its case-folded letters in `word`.
void take_folded_word(std::string_view& text, std::u32string& word) {
  word.clear();
  while (!text.empty()) {
    const size_t size = is_ascii(text[0]) ? 1 : std::max<size_t>(get_character_size(text), 1);
    const auto first_byte = static_cast<char32_t>(text[0] & 0xFF);
    const char32_t letter = size == 2 ? (first_byte & 0x1F) << 6 | (text[1] & 0x3F) : first_byte;
    if (size > 2 || (letter < U'À' && !is_letter(text[0]))) return;
    word += fold_case(letter);
    text.remove_prefix(size);
  }
}

// Returns whether a day or a year may be just before `begin` or after `end` in `text`.
bool is_near_digit(std::string_view text, size_t begin, size_t end) {
  constexpr size_t max_distance = std::string_view("5 de ").size();
  const size_t before_size = std::min(begin, max_distance);
  return std::ranges::any_of(text.substr(begin - before_size, before_size), is_digit) ||
         std::ranges::any_of(text.substr(end, max_distance), is_digit);
}

}  // namespace

MonthTranslator::MonthTranslator(std::string_view locale) {
  std::string code = to_lower_case(locale.substr(0, locale.find_first_of("_-.@")));
  if (code == "no" || code == "nn") code = "nb";
  if (std::ranges::count(built_in_languages, code) > 0) return;
  const auto* const language = std::ranges::find(languages, code, &Language::code);
  if (language == languages.end()) {
    throw UsageError("--locale: '{}' is not supported; use one of en, ja, ko, zh, {}", locale,
                     fmt::join(list_languages(), ", "));
  }
  if (code == "cs") day_periods_ = {U"dop", U"odp"};
  if (code == "de") day_periods_ = {U"vorm", U"nachm"};
  if (code == "fi") day_periods_ = {U"ap", U"ip"};
  if (code == "sv") day_periods_ = {U"fm", U"em"};
  if (code == "tr") day_periods_ = {U"öö", U"ös"};
  const std::vector<std::string_view> months = split_text(language->months, ' ');
  for (size_t month_index = 0; month_index < months.size(); ++month_index) {
    for (std::string_view name : split_text(months[month_index], '/')) {
      take_folded_word(name, word_);
      names_.push_back({word_, month_index});
    }
  }
}

std::vector<std::string_view> MonthTranslator::list_languages() {
  std::vector<std::string_view> codes(languages.size());
  std::ranges::transform(languages, codes.begin(), &Language::code);
  return codes;
}

std::string_view MonthTranslator::find_abbreviation(std::u32string_view word) const {
  std::string_view abbreviation;
  bool is_ambiguous = false;
  for (const MonthName& name : names_) {
    if (!name.letters.starts_with(word)) continue;
    const std::string_view english = month_names[name.month_index].substr(0, 3);
    if (name.letters == word) return english;
    is_ambiguous |= !abbreviation.empty() && abbreviation != english;
    abbreviation = english;
  }
  // "Mar" is March in English lines, although it is also a prefix of November in Finnish.
  return is_ambiguous || word == U"mar" ? std::string_view() : abbreviation;
}

// Returns "AM" or "PM" if `word_` means that, and `before` ends with a time of day and a space.
std::string_view MonthTranslator::translate_day_period(std::string_view before) const {
  constexpr size_t context_size = std::string_view(":00 ").size();
  if (word_.empty() || (word_ != day_periods_.first && word_ != day_periods_.second) ||
      before.size() < context_size || !before.ends_with(' ') ||
      !is_digit(before[before.size() - 2]))
    return {};
  return word_ == day_periods_.first ? "AM" : "PM";
}

[[gnu::noinline]] std::string_view MonthTranslator::translate_text(std::string_view text) {
  if (names_.empty()) return text;
  output_.clear();
  size_t copied_size = 0;
  for (std::string_view remaining = text; !remaining.empty();) {
    const size_t begin = text.size() - remaining.size();
    take_folded_word(remaining, word_);
    const size_t end = text.size() - remaining.size();
    if (word_.empty()) remaining.remove_prefix(std::max<size_t>(get_character_size(remaining), 1));
    if (const std::string_view period = translate_day_period(text.substr(0, begin));
        !period.empty()) {
      output_.append(text.substr(copied_size, begin - copied_size)).append(period);
      copied_size = end + (remaining.starts_with('.') ? 1 : 0);
      continue;
    }
    if (word_.size() < min_abbreviation_size || !is_near_digit(text, begin, end)) continue;
    const std::string_view abbreviation = find_abbreviation(word_);
    if (abbreviation.empty()) continue;
    output_.append(text.substr(copied_size, begin - copied_size)).append(abbreviation);
    copied_size = end;
  }
  return copied_size == 0 ? text : output_.append(text.substr(copied_size));
}

}  // namespace runnel::ts_extract
