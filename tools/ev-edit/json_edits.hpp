// The operations that change the JSON in `subject`, and keep all its other bytes. The factories
// throw UsageError for an invalid path or template.
#pragma once

#include "common/json/document_text.hpp"
#include "tools/ev-edit/edit.hpp"

namespace runnel::ev_edit {

// The document that all JSON operations share, so that a series of them validates it only once.
class JsonDocument : public json::DocumentText {
 public:
  // Like load_text(), but trusts the text of the last set_valid_text().
  std::string_view load_record_text(std::string_view text);
  // `text` must be immutable until clear_valid_text(), as the bytes of a record are.
  void set_valid_text(std::string_view text) { valid_text_ = text; }
  void clear_valid_text() { valid_text_ = {}; }

 private:
  std::string_view valid_text_;
};

// Like json::parse_path(), but "." is the whole document.
json::Path parse_path_or_root(std::string_view text);

// `assignment` is PATH=TEMPLATE for a string, or PATH:=TEMPLATE for JSON.
EditPtr make_json_set_edit(JsonDocument& document, EditTarget subject, std::string_view assignment,
                           const std::string& zone);
EditPtr make_json_unset_edit(JsonDocument& document, EditTarget subject, std::string_view path);
EditPtr make_json_unwrap_edit(JsonDocument& document, EditTarget subject, std::string_view path);

}  // namespace runnel::ev_edit
