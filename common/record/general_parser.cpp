#include "common/record/general_parser.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"
#include "common/json/parser.hpp"
#include "common/record/value.hpp"

namespace runnel {

namespace ondemand = simdjson::ondemand;

// simdjson's on-demand parser validates only the values that are visited, so this visits them all.
class GeneralParser::Impl {
 public:
  std::string_view parse_record(std::string_view line, Record& record) {
    record.clear();
    decoded_.clear();
    error_ = "it is not a JSON object";
    return read_record(line, record) ? std::string_view() : error_;
  }

 private:
  bool reject_line(std::string_view error) {
    error_ = error;
    return false;
  }

  template <class Source, class Visitor>
  static bool visit_fields(Source& source, Visitor visit_field) {
    ondemand::object object;
    if (source.get_object().get(object) != simdjson::SUCCESS) return false;
    for (auto field : object) {
      std::string_view key;
      ondemand::value value;
      if (field.unescaped_key().get(key) != simdjson::SUCCESS ||
          field.value().get(value) != simdjson::SUCCESS || !visit_field(key, value)) {
        return false;
      }
    }
    return true;
  }

  static std::string_view get_token(ondemand::value& value) {
    return trim_whitespace(value.raw_json_token());
  }

  bool read_bytes(ondemand::value& value, std::string_view& bytes) {
    if (get_token(value) != "{") return value.get_string().get(bytes) == simdjson::SUCCESS;
    std::optional<std::string_view> decoded;
    const bool is_well_formed =
        visit_fields(value, [&](std::string_view key, ondemand::value& inner) {
          std::string_view text;
          if (decoded || key != "base64" || inner.get_string().get(text) != simdjson::SUCCESS) {
            return false;
          }
          decoded = decode_base64_to_arena(decoded_, text);
          return decoded.has_value();
        });
    bytes = decoded.value_or("");
    return is_well_formed && decoded;
  }

  bool read_header(std::string_view name, ondemand::value& value, Record& record) {
    std::string_view text = get_token(value);
    if (text == "null") return true;  // jq writes null for a missing field
    const bool is_literal =
        !text.starts_with('"') &&
        (text == "true" || text == "false" || value.get_double().error() == simdjson::SUCCESS);
    if (!is_literal && !read_bytes(value, text)) {
      return reject_line("a header is not a string, a number, a boolean or valid base64");
    }
    record.add_header(name, text);
    return true;
  }

  bool read_member(std::string_view key, ondemand::value& value, Record& record) {
    if (get_token(value) == "null") {
      if (key == "body") record.set_tombstone();
      return true;
    }
    if (key == "headers") {
      if (get_token(value) != "{") return reject_line("\"headers\" is not an object");
      return visit_fields(value, [&](std::string_view name, ondemand::value& inner) {
        return read_header(name, inner, record);
      });
    }
    std::string_view bytes;
    if (!read_bytes(value, bytes)) {
      return reject_line(key == "body" ? "\"body\" is not a string or valid base64"
                                       : R"("error" or "cursor" is not a string)");
    }
    if (key == "body") record.set_body(bytes);
    if (key == "error") record.set_error(bytes);
    if (key == "cursor") record.set_cursor(bytes);
    return true;
  }

  bool read_record(std::string_view line, Record& record) {
    static constexpr std::array<std::string_view, 4> keys{"body", "headers", "error", "cursor"};
    std::array<bool, keys.size()> seen{};
    ondemand::document document;
    if (parser_.parse_document(line).get(document) != simdjson::SUCCESS) return false;
    const bool is_well_formed =
        visit_fields(document, [&](std::string_view key, ondemand::value& value) {
          const size_t index = std::ranges::find(keys, key) - keys.begin();
          if (index == keys.size()) {
            return reject_line("it has a key besides headers, error, cursor and body");
          }
          if (std::exchange(seen[index], true)) return reject_line("it has a key twice");
          return read_member(key, value, record);
        });
    if (!is_well_formed) return false;
    if (document.current_location().error() != simdjson::OUT_OF_BOUNDS) {
      return reject_line("more follows the JSON object");
    }
    return seen[0] || reject_line("it has no \"body\"");
  }

  json::Parser parser_;
  Arena decoded_;
  std::string_view error_;
};

GeneralParser::GeneralParser() : impl_(std::make_unique<Impl>()) {}
GeneralParser::~GeneralParser() = default;

std::string_view GeneralParser::parse_record(std::string_view line, Record& record) {
  return impl_->parse_record(line, record);
}

}  // namespace runnel
