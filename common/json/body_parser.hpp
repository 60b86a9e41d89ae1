// Parses the JSON in a record's body. The JSON may follow a text prefix, and need not be UTF-8.
// Parsing is on demand, so only the part that leads to the requested value is validated.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/text.hpp"
#include "common/json/parser.hpp"

namespace runnel::json {

// Detects a truncated body, in which the requested value itself may be incomplete.
inline bool has_matching_brackets(std::string_view json) {
  json = trim_whitespace(json);
  return (json.starts_with('{') && json.ends_with('}')) ||
         (json.starts_with('[') && json.ends_with(']'));
}

// Returns `body` from the start of its JSON. Only the first object is considered, because a later
// one may be nested inside it.
inline std::string_view strip_text_prefix(std::string_view body) {
  if (body.starts_with("{\"") ||
      (trim_whitespace(body).starts_with('[') && has_matching_brackets(body)))
    return body;
  for (size_t offset = body.find('{'); offset != std::string_view::npos;
       offset = body.find('{', offset + 1)) {
    const size_t next = body.find_first_not_of(" \t\r\n", offset + 1);
    if (next != std::string_view::npos && body[next] == '"') return body.substr(offset);
  }
  return body;
}

inline bool is_number_token(std::string_view token) {
  return !token.empty() && (is_digit(token.front()) || token.front() == '-');
}

// Returns the decoded text of a string or the source text of a number, and nullopt for other types.
inline std::optional<std::string_view> get_scalar_text(simdjson::ondemand::value& value) {
  std::string_view text = trim_whitespace(value.raw_json_token());
  return is_number_token(text) || value.get_string().get(text) == simdjson::SUCCESS
             ? std::optional(text)
             : std::nullopt;
}

class BodyParser {
 public:
  // Replaces each non-ASCII byte of a body that is not UTF-8.
  static constexpr char placeholder = '\x7F';

  // Calls `visit_root`, a bool(ondemand::value root), on the JSON in `body`. If that fails and
  // `body` is not UTF-8, retries with the non-ASCII bytes masked by `placeholder`, which keeps the
  // structure of JSON in GBK or Latin-1, since that is ASCII. A second retry also masks the byte
  // after each of them: in GBK, Big5 and Shift JIS, the second byte of a character can be 0x5C, a
  // backslash.
  template <class Visitor>
  void parse_body(std::string_view body, Visitor visit_root) {
    const auto try_visit_root = [&](std::string_view json) {
      simdjson::ondemand::value root;
      return parser_.parse_document(json).get(document_) == simdjson::SUCCESS &&
             document_.get_value().get(root) == simdjson::SUCCESS && visit_root(root);
    };
    masked_.clear();
    body = strip_text_prefix(strip_bom(body));
    if (!has_matching_brackets(body) || try_visit_root(body) || is_utf8(body)) return;
    for (const bool is_double_byte : {false, true}) {
      masked_ = body;
      for (size_t i = 0; i < masked_.size(); ++i) {
        if (is_ascii(masked_[i])) continue;
        masked_[i] = placeholder;
        if (is_double_byte && i + 1 < masked_.size() && masked_[i + 1] != '"')
          masked_[++i] = placeholder;
      }
      if (try_visit_root(masked_)) return;
    }
  }

  // Returns the JSON that is being visited. The raw keys and tokens of the document point into it.
  std::string_view get_document_text() const { return parser_.get_text(); }

  // Returns whether `text`, a value from the latest body, lost characters to masking.
  bool has_masked_bytes(std::string_view text) const {
    return !masked_.empty() && text.find(placeholder) != std::string_view::npos;
  }

 private:
  Parser parser_;
  simdjson::ondemand::document document_;
  std::string masked_;
};

}  // namespace runnel::json
