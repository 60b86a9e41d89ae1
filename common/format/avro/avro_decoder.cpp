#include "common/format/avro/avro_decoder.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "common/base/digits.hpp"
#include "common/format/avro/avro_binary.hpp"
#include "common/json/writer.hpp"

namespace runnel::avro {
namespace {

// The conversion is quadratic. Other decimals are written as bytes.
constexpr size_t max_decimal_size = 128;
constexpr int64_t max_decimal_scale = 400;

// `unscaled` is a big-endian integer in two's complement.
void append_decimal(std::string_view unscaled, size_t scale, Buffer& json) {
  const bool is_negative = !is_ascii(unscaled.front());
  std::string digits(1, 0);  // their values, the least significant first
  const auto multiply_and_add = [&](unsigned factor, unsigned carry) {
    for (size_t index = 0; index < digits.size() || carry > 0; ++index, carry /= 10) {
      if (index == digits.size()) digits.push_back(0);
      carry += digits[index] * factor;
      digits[index] = static_cast<char>(carry % 10);
    }
  };
  for (const char byte : unscaled)
    multiply_and_add(256, static_cast<uint8_t>(is_negative ? ~byte : byte));
  if (is_negative) {
    multiply_and_add(1, 1);
    json.append_bytes('-');
  }
  digits.resize(std::max(digits.size(), scale + 1));
  for (size_t index = digits.size(); index-- > 0;) {
    json.append_bytes(static_cast<char>('0' + digits[index]));
    if (index == scale && scale > 0) json.append_bytes('.');
  }
}

// Each method returns false after it has set `error_`.
class DatumDecoder {
 public:
  DatumDecoder(std::string_view datum, size_t max_size, Buffer& json)
      : remaining_(datum), max_size_(max_size), json_(json) {}

  std::string_view decode_datum(const AvroType& type) {
    if (!decode_value(type, 0) || !check_size()) return error_;
    return remaining_.empty() ? "" : "bytes follow the datum";
  }

 private:
  using Kind = AvroType::Kind;

  bool set_error(std::string_view error = "the datum is truncated or malformed") {
    error_ = error;
    return false;
  }

  bool check_size() { return json_.size() <= max_size_ || set_error("its JSON is too large"); }

  bool decode_value(const AvroType& type, size_t depth) {
    if (depth > max_decoded_depth) return set_error("the datum is nested too deeply");
    if (!check_size()) return false;
    switch (type.kind) {
      case Kind::null:
        json_.append_bytes("null");
        return true;
      case Kind::boolean:
        return decode_boolean();
      case Kind::int32:
      case Kind::int64:
        return decode_integer(type);
      case Kind::floating_point:
        return type.name == "float" ? decode_floating_point<float>()
                                    : decode_floating_point<double>();
      case Kind::string:
        return decode_string();
      case Kind::bytes:
      case Kind::fixed:
        return decode_bytes(type);
      case Kind::enumeration: {
        const auto index = read_index(type.symbols.size());
        return index && json::append_string(type.symbols[*index], json_);
      }
      case Kind::union_type: {
        const auto index = read_index(type.children.size());
        return index && decode_value(*type.children[*index], depth);
      }
      case Kind::record:
        return decode_record(type, depth + 1);
      default:
        return decode_blocks(type, depth + 1);
    }
  }

  std::optional<size_t> read_index(size_t count) {
    const auto index = read_long(remaining_);
    if (index && *index >= 0 && std::cmp_less(*index, count)) return *index;
    index ? set_error("a union or an enum has an index that is not in the schema") : set_error();
    return std::nullopt;
  }

  bool decode_boolean() {
    const auto byte = read_fixed(remaining_, 1);
    if (!byte || (byte->front() & ~1) != 0) return set_error();
    json_.append_bytes(byte->front() != 0 ? "true" : "false");
    return true;
  }

  bool decode_integer(const AvroType& type) {
    const auto value = read_long(remaining_);
    if (!value || (type.kind == Kind::int32 && !std::in_range<int32_t>(*value))) return set_error();
    json_.set_end(format_integer(*value, json_.reserve_bytes(integer_buffer_size)));
    return true;
  }

  template <class Number>
  bool decode_floating_point() {
    constexpr size_t max_text_size = 32;
    const auto bytes = read_fixed(remaining_, sizeof(Number));
    if (!bytes) return set_error();
    Number value = 0;
    std::memcpy(&value, bytes->data(), sizeof value);
    if (std::isnan(value)) return json::append_string("NaN", json_);
    if (std::isinf(value)) return json::append_string(value > 0 ? "Infinity" : "-Infinity", json_);
    char* const begin = json_.reserve_bytes(max_text_size);
    json_.set_end(std::to_chars(begin, begin + max_text_size, value).ptr);
    return true;
  }

  bool decode_string() {
    const auto text = read_bytes(remaining_);
    if (!text) return set_error();
    return json::append_string(*text, json_) || set_error("a string is not UTF-8");
  }

  bool decode_bytes(const AvroType& type) {
    const auto bytes =
        type.kind == Kind::fixed ? read_fixed(remaining_, type.size) : read_bytes(remaining_);
    if (!bytes) return set_error();
    if (type.decimal && type.decimal->max_fraction_digits <= max_decimal_scale && !bytes->empty() &&
        bytes->size() <= max_decimal_size) {
      append_decimal(*bytes, type.decimal->max_fraction_digits, json_);
    } else {
      append_bytes_as_json(*bytes, json_);
    }
    return true;
  }

  bool decode_record(const AvroType& type, size_t depth) {
    json_.append_bytes('{');
    for (const AvroType::Field& field : type.fields) {
      if (&field != type.fields.data()) json_.append_bytes(',');
      json_.append_bytes(field.json_key);
      if (!decode_value(*field.type, depth)) return false;
    }
    json_.append_bytes('}');
    return true;
  }

  bool decode_blocks(const AvroType& type, size_t depth) {
    const bool is_map = type.kind == Kind::map;
    json_.append_bytes(is_map ? '{' : '[');
    bool is_first = true;
    for (auto count = read_block_count(remaining_); count != 0U;
         count = read_block_count(remaining_)) {
      if (!count) return set_error();
      for (uint64_t index = 0; index < *count; ++index) {
        if (!std::exchange(is_first, false)) json_.append_bytes(',');
        if (is_map && !decode_string()) return false;
        if (is_map) json_.append_bytes(':');
        if (!decode_value(*type.children.front(), depth)) return false;
      }
    }
    json_.append_bytes(is_map ? '}' : ']');
    return true;
  }

  std::string_view remaining_;
  size_t max_size_;
  Buffer& json_;
  std::string_view error_;
};

}  // namespace

void append_bytes_as_json(std::string_view bytes, Buffer& json) {
  std::string text;
  for (const char byte : bytes) {
    if (!is_ascii(byte)) text += static_cast<char>(0xC0 | static_cast<uint8_t>(byte) >> 6);
    text += is_ascii(byte) ? byte : static_cast<char>(byte & 0xBF);
  }
  json::append_string(text, json);
}

std::string_view decode_to_json(std::string_view datum, const AvroType& type, size_t max_size,
                                Buffer& json) {
  json.clear();
  return DatumDecoder(datum, max_size, json).decode_datum(type);
}

}  // namespace runnel::avro
