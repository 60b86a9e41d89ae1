#include "tools/ev-check/avro_numbers.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "common/format/avro/avro_default.hpp"

namespace runnel::ev_check {
namespace {

bool is_whole_number_in_range(double number, double min_value, double max_value) {
  return number >= min_value && number <= max_value && std::trunc(number) == number;
}

bool fits_decimal(simdjson::dom::element value, AvroType::Decimal decimal) {
  const double magnitude = std::abs(double(value));
  if (magnitude == 0) return true;
  std::array<char, 32> buffer{};
  if (value.type() != simdjson::dom::element_type::DOUBLE) {
    char* const end = value.is_int64()
                          ? std::to_chars(buffer.begin(), buffer.end(), int64_t(value)).ptr
                          : std::to_chars(buffer.begin(), buffer.end(), uint64_t(value)).ptr;
    return std::count_if(buffer.begin(), end, is_digit) <= decimal.max_integer_digits;
  }
  // The shortest text that parses to the same double has no more digits than the sender wrote.
  std::string_view text(
      buffer.data(),
      std::to_chars(buffer.begin(), buffer.end(), magnitude, std::chars_format::scientific).ptr);
  const std::string_view mantissa = text.substr(0, text.find('e'));
  text.remove_prefix(mantissa.size() + 1);
  consume_prefix(text, "+");
  const int64_t integer_digits = parse_integer<int64_t>(text).value_or(0) + 1;
  if (std::ranges::count_if(mantissa, is_digit) - integer_digits > decimal.max_fraction_digits)
    return false;
  // The largest values of a decimal that is more precise than a double round up to a power of ten.
  return integer_digits <= decimal.max_integer_digits ||
         (mantissa == "1" && integer_digits - 1 == decimal.max_integer_digits &&
          decimal.max_integer_digits + decimal.max_fraction_digits >
              std::numeric_limits<double>::digits10);
}

}  // namespace

bool is_convertible_number(simdjson::dom::element value, const AvroType& type) {
  using Kind = AvroType::Kind;
  if (std::string_view text; value.get(text) == simdjson::SUCCESS)
    return type.kind == Kind::floating_point && is_non_finite_number(text);
  if (!value.is_number()) return false;
  if (type.kind == Kind::int32)
    return is_whole_number_in_range(double(value), INT32_MIN, INT32_MAX);
  // A number just outside the range of a long is parsed as 2^63 or its negation.
  const double max_long = std::nextafter(0x1p63, 0.0);
  if (type.kind == Kind::int64) return is_whole_number_in_range(double(value), -max_long, max_long);
  return type.decimal && fits_decimal(value, *type.decimal);
}

}  // namespace runnel::ev_check
