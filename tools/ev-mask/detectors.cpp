#include "tools/ev-mask/detectors.hpp"

#include <array>
#include <span>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace runnel::ev_mask {
namespace {

constexpr auto detector_names =
    std::to_array<std::string_view>({"cn-phone", "cn-id", "card", "email", "ipv4"});

bool has_detector(DetectorSet detectors, DataKind kind) {
  return detectors[static_cast<size_t>(kind)];
}

bool is_alphanumeric(char c) { return is_digit(c) || is_letter(c); }
bool is_hex_digit(char c) { return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'f'); }
// A '+' is a space in a URL's query.
bool is_group_separator(char c) { return c == ' ' || c == '-' || c == '+' || c == '.'; }

// Up to five groups of digits with one separator between them.
struct DigitGroups {
  static constexpr size_t max_digit_count = 19;

  std::array<char, max_digit_count> digits;
  std::array<size_t, 5> sizes;
  size_t digit_count = 0;
  size_t group_count = 0;

  bool try_add_group(std::string_view group) {
    if (group_count == sizes.size() || digit_count + group.size() > max_digit_count) return false;
    digit_count += group.copy(digits.data() + digit_count, group.size());
    sizes[group_count++] = group.size();
    return true;
  }

  std::string_view get_digits() const { return {digits.data(), digit_count}; }

  // The last group may have any size.
  bool has_leading_sizes(std::initializer_list<size_t> expected) const {
    return std::ranges::equal(std::span(sizes).first(group_count - 1), expected);
  }
};

// Returns the size of the country code before a mobile number, or nullopt if there is no number.
std::optional<size_t> match_cn_phone(const DigitGroups& groups) {
  constexpr size_t phone_size = 11;
  const std::string_view digits = groups.get_digits();
  if (digits.size() < phone_size) return std::nullopt;
  const size_t prefix_size = digits.size() - phone_size;
  const std::string_view prefix = digits.substr(0, prefix_size);
  const bool is_phone =
      digits[prefix_size] == '1' && digits[prefix_size + 1] >= '3' &&
      (prefix.empty() || prefix == "0" || prefix == "86" || prefix == "086" || prefix == "0086") &&
      (groups.group_count == 1 || groups.has_leading_sizes({prefix_size + 3, 4}) ||
       groups.has_leading_sizes({prefix_size + 3, 3}) ||
       groups.has_leading_sizes({prefix_size + 3}) || groups.has_leading_sizes({prefix_size + 7}));
  return is_phone ? std::optional(prefix_size) : std::nullopt;
}

// GB 11643: a region, a date of birth, a sequence number, and a check character of ISO 7064.
bool is_cn_id(const DigitGroups& groups, char check_character) {
  const std::string_view digits = groups.get_digits();
  if (groups.group_count > 1 && !groups.has_leading_sizes({6, 8}) &&
      !groups.has_leading_sizes({6, 4, 4}))
    return false;
  const auto is_in_range = [&](size_t offset, int64_t min_value, int64_t max_value) {
    const int64_t value = parse_digits(digits.substr(offset, 2));
    return value >= min_value && value <= max_value;
  };
  if (!is_in_range(0, 11, 91) || !is_in_range(6, 19, 20) || !is_in_range(10, 1, 12) ||
      !is_in_range(12, 1, 31))
    return false;
  int sum = 0;
  for (const char digit : digits.substr(0, 17)) sum = (sum + digit - '0') * 2 % 11;
  return (sum + (is_digit(check_character) ? check_character - '0' : 10)) % 11 == 1;
}

// No issuer has numbers like epoch times, which start with 1, or like dates, which start with 20.
bool has_card_prefix(std::string_view digits) {
  if (digits.size() < 13) return false;
  if (digits[0] == '2') return digits.size() == 16 && digits[1] >= '2' && digits[1] <= '7';
  if (digits[0] >= '8') return digits.size() == 16 || digits.size() == 19;
  return digits[0] == '4' || (digits[0] >= '3' && digits[0] <= '6' && digits.size() > 13);
}

bool is_card(const DigitGroups& groups) {
  const std::string_view digits = groups.get_digits();
  if (!has_card_prefix(digits)) return false;
  if (groups.group_count > 1 && !groups.has_leading_sizes({4, 4, 4}) &&
      !groups.has_leading_sizes({4, 4, 4, 4}) && !groups.has_leading_sizes({4, 6}) &&
      (!groups.has_leading_sizes({6}) || digits.size() != 19))
    return false;
  int sum = 0;  // Luhn's
  for (size_t index = 0; index < digits.size(); ++index) {
    const int value = (digits[index] - '0') << ((digits.size() - index + 1) % 2);
    sum += value > 9 ? value - 9 : value;
  }
  return sum % 10 == 0;
}

class NumberScanner {
 public:
  NumberScanner(std::string_view text, DetectorSet detectors, std::vector<Match>& matches)
      : text_(text), detectors_(detectors), matches_(matches) {}

  // The shortest match has seven digits and separators, so it covers four aligned bytes.
  void scan_text() {
    constexpr uint64_t ones = 0x0101'0101'0101'0101;
    size_t scanned_end = 0;
    for (size_t offset = 0; offset < text_.size(); offset += sizeof ones) {
      uint64_t word = 0;
      offset + sizeof word <= text_.size()
          ? std::memcpy(&word, text_.data() + offset, sizeof word)
          : std::memcpy(&word, text_.data() + offset, text_.size() - offset);
      const uint64_t low_bits = word & 0x7F * ones;
      const uint64_t below_plus =
          ~(low_bits + (0x80 - '+') * ones) & ((low_bits ^ ' ' * ones) + 0x7F * ones);
      const uint64_t other_bytes =
          (word | below_plus | (low_bits + (0x7F - '9') * ones)) & 0x80 * ones;
      if (static_cast<uint32_t>(other_bytes) == 0 && offset >= scanned_end)
        scanned_end = scan_run(offset);
      if (other_bytes >> 32 == 0 && offset + 4 >= scanned_end) scanned_end = scan_run(offset + 4);
    }
  }

 private:
  // Scans the digits and separators around the four at `offset`, and returns their end.
  size_t scan_run(size_t offset) {
    const auto is_in_run = [](char c) { return (c >= '+' && c <= '9') || c == ' '; };
    size_t begin = offset;
    size_t end = offset + 4;
    while (begin > 0 && is_in_run(text_[begin - 1])) --begin;
    while (is_in_run(get_byte(end))) ++end;
    if (end - begin >= 7) scan_range(begin, end);
    return end;
  }

  void scan_range(size_t begin, size_t range_end) {
    for (; begin < range_end; ++begin) {
      if (!is_digit(text_[begin])) continue;
      const size_t end = find_digits_end(begin);
      if (end - begin <= 3 && get_byte(end) == '.' && has_detector(detectors_, DataKind::ipv4))
        scan_ipv4(begin);
      if (end - begin >= 11 || (end - begin >= 3 && continues_after(end))) scan_groups(begin, end);
      begin = end;
    }
  }

  char get_byte(size_t offset) const { return offset < text_.size() ? text_[offset] : '\0'; }
  bool continues_after(size_t end) const {
    return is_group_separator(get_byte(end)) && is_digit(get_byte(end + 1));
  }

  size_t find_digits_end(size_t offset) const {
    while (is_digit(get_byte(offset))) ++offset;
    return offset;
  }

  void add_match(DataKind kind, size_t begin, size_t end) {
    matches_.push_back({kind, text_.substr(begin, end - begin)});
  }

  void scan_ipv4(size_t begin) {
    size_t end = begin;
    for (int index = 0; index < 4; ++index) {
      if (index > 0 && get_byte(end++) != '.') return;
      const size_t octet_begin = std::exchange(end, find_digits_end(end));
      if (end == octet_begin || end - octet_begin > 3 ||
          parse_digits(text_.substr(octet_begin, end - octet_begin)) > 255)
        return;
    }
    add_match(DataKind::ipv4, begin, end);
  }

  void scan_groups(size_t begin, size_t end) {
    DigitGroups groups;
    for (size_t group_begin = begin;
         groups.try_add_group(text_.substr(group_begin, end - group_begin));) {
      if (groups.digit_count >= 11) check_number(groups, begin, end);
      if (!continues_after(end)) return;
      group_begin = end + 1;
      end = find_digits_end(group_begin);
    }
  }

  void check_number(const DigitGroups& groups, size_t begin, size_t end) {
    const auto add_number = [&](DataKind kind, size_t match_begin, size_t match_end) {
      if (!is_inside_digest(begin, end) && !is_inside_uuid(begin, end))
        add_match(kind, match_begin, match_end);
    };
    if (has_detector(detectors_, DataKind::cn_phone)) {
      if (const auto prefix_size = match_cn_phone(groups))
        add_number(DataKind::cn_phone, begin + *prefix_size, end);
    }
    const bool has_check_letter = groups.digit_count == 17 && (get_byte(end) | 0x20) == 'x';
    if (const size_t id_end = has_check_letter ? end + 1 : end;
        has_detector(detectors_, DataKind::cn_id) &&
        (groups.digit_count == 18 || has_check_letter) && is_cn_id(groups, text_[id_end - 1]))
      add_number(DataKind::cn_id, begin, id_end);
    if (has_detector(detectors_, DataKind::card) && is_card(groups) &&
        (groups.group_count > 1 || !is_fraction(begin)))
      add_number(DataKind::card, begin, end);
  }

  // About one in 15 of the doubles that a program prints would otherwise end in a card number.
  bool is_fraction(size_t begin) const {
    constexpr size_t max_integer_size = 4;
    if (begin < 2 || text_[begin - 1] != '.') return false;
    size_t size = 0;
    while (size <= max_integer_size && size + 1 < begin && is_digit(text_[begin - 2 - size]))
      ++size;
    return size > 0 && size <= max_integer_size;
  }

  // Returns whether the digits are in a span id, or an MD5, SHA-1 or SHA-256 digest.
  bool is_inside_digest(size_t begin, size_t end) const {
    constexpr size_t max_digest_size = 64;
    const size_t digit_count = end - begin;
    if (find_digits_end(begin) != end) return false;
    while (begin > 0 && is_hex_digit(text_[begin - 1]) && end - begin <= max_digest_size) --begin;
    while (is_hex_digit(get_byte(end)) && end - begin <= max_digest_size) ++end;
    const bool is_word =
        (begin == 0 || !is_alphanumeric(text_[begin - 1])) && !is_alphanumeric(get_byte(end));
    const size_t size = end - begin;
    return is_word && size > digit_count &&
           (size == 16 || size == 32 || size == 40 || size == max_digest_size);
  }

  bool is_inside_uuid(size_t begin, size_t end) const {
    constexpr std::string_view layout = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    const auto has_class = [](char byte, char symbol) {
      return symbol == 'x' ? is_hex_digit(byte) : byte == symbol;
    };
    for (size_t offset = end - std::min(end, layout.size()); offset <= begin; ++offset) {
      if (std::ranges::equal(text_.substr(offset, layout.size()), layout, has_class)) return true;
    }
    return false;
  }

  std::string_view text_;
  DetectorSet detectors_;
  std::vector<Match>& matches_;
};

// Latin, Greek and Cyrillic letters have two bytes. Chinese has three, and no space before an
// address, so it counts only if the address has no other name.
bool is_two_byte_letter(std::string_view text, size_t offset, bool is_utf8_text) {
  const auto lead = static_cast<uint8_t>(text[offset]);
  return is_utf8_text && lead >= 0xC3 && lead <= 0xD3 && offset + 1 < text.size() &&
         !is_ascii(text[offset + 1]);
}

size_t find_local_part(std::string_view text, size_t at_sign, bool is_utf8_text) {
  size_t begin = at_sign;
  while (begin > 0) {
    const char byte = text[begin - 1];
    const bool is_inner_quote = byte == '\'' && begin >= 2 && is_letter(text[begin - 2]);
    if (is_alphanumeric(byte) || byte == '.' || byte == '_' || byte == '-' || byte == '+' ||
        is_inner_quote) {
      --begin;
    } else if (begin >= 2 && is_two_byte_letter(text, begin - 2, is_utf8_text)) {
      begin -= 2;
    } else {
      break;
    }
  }
  if (begin < at_sign) return begin;
  while (begin > 0 && !is_ascii(text[begin - 1])) --begin;
  return begin;
}

// They are no top-level domains, and end names like getty@tty1.service and logo@2x.png.
constexpr auto file_extensions =
    std::to_array<std::string_view>({"service", "socket", "timer", "slice", "scope", "mount", "png",
                                     "jpg", "jpeg", "gif", "svg", "webp"});

// Returns the end of the last label that is a top-level domain, or 0 if there is none.
size_t find_domain_end(std::string_view text, size_t offset, bool is_utf8_text) {
  size_t domain_end = 0;
  for (bool is_first = true;; is_first = false, ++offset) {
    const size_t label_begin = offset;
    while (offset < text.size() && (is_alphanumeric(text[offset]) || text[offset] == '-' ||
                                    is_two_byte_letter(text, offset, is_utf8_text)))
      offset += is_ascii(text[offset]) ? 1 : 2;
    const std::string_view label = text.substr(label_begin, offset - label_begin);
    if (!is_first && label.size() >= 2 && !is_digit(label[0]) && label[0] != '-' &&
        std::ranges::count(file_extensions, label) == 0)
      domain_end = offset;
    if (label.empty() || offset == text.size() || text[offset] != '.') return domain_end;
  }
}

void find_email_addresses(std::string_view text, std::vector<Match>& matches) {
  if (text.find('@') == std::string_view::npos) return;
  const bool is_utf8_text = is_utf8(text);
  for (size_t at_sign = text.find('@'); at_sign != std::string_view::npos;
       at_sign = text.find('@', at_sign + 1)) {
    const size_t begin = find_local_part(text, at_sign, is_utf8_text);
    const size_t end = find_domain_end(text, at_sign + 1, is_utf8_text);
    if (begin < at_sign && end > 0)
      matches.push_back({DataKind::email, text.substr(begin, end - begin)});
  }
}

}  // namespace

DetectorSet parse_detectors(std::string_view list) {
  DetectorSet detectors;
  for (const std::string_view name : split_text(list, ',')) {
    const size_t index = std::ranges::find(detector_names, to_lower_case(trim_whitespace(name))) -
                         detector_names.begin();
    if (index == detector_names.size())
      throw UsageError("'{}' is not one of cn-phone, cn-id, card, email and ipv4", name);
    detectors.set(index);
  }
  return detectors;
}

void find_personal_data(std::string_view text, DetectorSet detectors, std::vector<Match>& matches) {
  const bool finds_email = has_detector(detectors, DataKind::email);
  if (finds_email) find_email_addresses(text, matches);
  if (detectors.count() > size_t{finds_email}) NumberScanner(text, detectors, matches).scan_text();
}

std::string normalize_match(const Match& match) {
  std::string text(match.text);
  if (match.kind == DataKind::email) return to_lower_case(text);
  if (match.kind == DataKind::other || match.kind == DataKind::ipv4) return text;
  std::erase_if(text, is_group_separator);
  if (text.ends_with('x')) text.back() = 'X';
  return text;
}

}  // namespace runnel::ev_mask
