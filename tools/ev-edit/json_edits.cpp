#include "tools/ev-edit/json_edits.hpp"

#include "common/base/text.hpp"
#include "common/json/writer.hpp"
#include "common/template/template.hpp"

namespace runnel::ev_edit {
namespace {

using json::ChildReader;
using json::PathView;

class JsonEdit : public Edit {
 public:
  JsonEdit(JsonDocument& document, EditTarget subject, std::string_view path)
      : document_(document),
        subject_(std::move(subject)),
        path_(json::parse_path("the path", path)) {}

  bool apply_edit(Record& record) final {
    const auto text = subject_.read_value(record);
    if (!text || (!subject_.header && record.is_tombstone())) return !is_search();
    const std::string_view error = document_.load_record_text(*text);
    if (error.empty()) return edit_document(record);
    report_failure(record, error, may_leave_data(*text));
    return true;
  }

 protected:
  virtual bool edit_document(Record& record) = 0;
  virtual bool is_search() const { return true; }
  // Returns whether `invalid_text` may have data that this operation would have removed.
  virtual bool may_leave_data(std::string_view invalid_text) const = 0;

  static void report_failure(Record& record, std::string_view error, bool has_left_data) {
    if (has_left_data) throw RedactionError(error);
    mark_record(record, error);
  }

  void write_document(Record& record, std::string_view text) {
    subject_.write_value(record, text);
    document_.set_valid_text(subject_.read_value(record).value_or(""));
  }

  JsonDocument& document_;
  EditTarget subject_;
  json::Path path_;
};

class JsonSetEdit : public JsonEdit {
 public:
  JsonSetEdit(JsonDocument& document, EditTarget subject, std::string_view path, bool is_json,
              std::string_view text, const std::string& zone)
      : JsonEdit(document, std::move(subject), path),
        template_(text, {zone}),
        is_json_(is_json),
        parent_error_(fmt::format("cannot set '{}': its parent is not an object, or an array that "
                                  "has that index",
                                  path)),
        value_error_(
            fmt::format("the new value of '{}' is not {}", path, is_json ? "JSON" : "UTF-8")) {
    if (!is_utf8(path)) throw UsageError("the path is not UTF-8");
    if (is_json && text.find('%') == std::string_view::npos &&
        !document.validate_value(text).empty())
      throw UsageError("the value of '{}' is not JSON; use = instead of := for a string", path);
  }

  bool may_remove_data() const override { return true; }

 private:
  bool is_search() const override { return false; }

  bool may_leave_data(std::string_view invalid_text) const override {
    return invalid_text.find(path_.back()) != std::string_view::npos ||
           path_.back() == json::wildcard_segment || parse_integer<size_t>(path_.back());
  }

  bool edit_document(Record& record) override {
    if (document_.is_key_before_root(path_.back()))
      throw RedactionError(json::unreachable_field_error);
    std::string error(build_value(record));
    if (error.empty() && !set_value(document_.get_root(), path_)) error = parent_error_;
    const auto text = document_.finish_text();
    if (error.empty() && text && text->size() > subject_.get_max_size())
      error = subject_.describe_size_error();
    if (!error.empty()) {
      report_failure(record, error, has_old_value());
    } else if (text) {
      write_document(record, *text);
    }
    return true;
  }

  bool has_old_value() {
    const auto* const parents = document_.find_parents(path_);
    return parents == nullptr || std::ranges::any_of(*parents, [this](std::string_view parent) {
             for (ChildReader reader(parent); const auto child = reader.read_child();) {
               if (document_.is_selected(*child, path_.back())) return true;
             }
             return false;
           });
  }

  // Returns an error, or "".
  std::string_view build_value(const Record& record) {
    const auto [text, error] = template_.expand_record(record);
    if (!error.empty()) return error;
    value_.clear();
    if (is_json_) value_.append_bytes(trim_whitespace(text));
    const bool is_valid =
        is_json_ ? document_.validate_value(text).empty() : json::append_string(text, value_);
    return is_valid ? std::string_view() : value_error_;
  }

  // Returns false if `path` cannot be created in `value`.
  bool set_value(std::string_view value, PathView path) {
    const bool has_wildcard = std::ranges::count(path, json::wildcard_segment) > 0;
    if (path.empty() || (value == "null" && !has_wildcard)) {
      append_value(path, document_.replace_range(value));
      return true;
    }
    std::optional<bool> is_set;
    size_t child_count = 0;
    const char* end = value.begin() + 1;
    for (ChildReader reader(value); const auto child = reader.read_child(); ++child_count) {
      end = child->value.end();
      if (document_.is_selected(*child, path.front()))
        is_set = set_value(child->value, path.subspan(1)) && is_set.value_or(true);
    }
    if (is_set || has_wildcard) return is_set.value_or(true);
    if (!value.starts_with('{') &&
        (!value.starts_with('[') || parse_integer<size_t>(path.front()) != child_count))
      return false;
    Buffer& out = document_.replace_range({end, end});
    if (child_count > 0) out.append_bytes(',');
    if (value.starts_with('{')) append_key(path.front(), out);
    append_value(path.subspan(1), out);
    return true;
  }

  static void append_key(std::string_view key, Buffer& out) {
    json::append_string(key, out);
    out.append_bytes(':');
  }

  // Appends `value_` in one object for each key of `path`.
  void append_value(PathView path, Buffer& out) {
    if (out.size() > subject_.get_max_size()) return;  // a wildcard may repeat it very often
    for (const std::string& key : path) {
      out.append_bytes('{');
      append_key(key, out);
    }
    out.append_bytes(value_.get_view());
    for (size_t index = 0; index < path.size(); ++index) out.append_bytes('}');
  }

  Template template_;
  bool is_json_;
  std::string parent_error_;
  std::string value_error_;
  Buffer value_;
};

class JsonUnsetEdit : public JsonEdit {
 public:
  using JsonEdit::JsonEdit;

  bool may_remove_data() const override { return true; }

 private:
  bool may_leave_data(std::string_view /*invalid_text*/) const override { return true; }

  bool edit_document(Record& record) override {
    const auto* const parents = document_.find_parents(path_);
    if (parents == nullptr) throw RedactionError(json::unreachable_field_error);
    for (const std::string_view parent : *parents) remove_children(parent);
    const auto text = document_.finish_text();
    if (text && text->size() > subject_.get_max_size())
      throw RedactionError(subject_.describe_size_error());
    if (text) write_document(record, *text);
    return text.has_value();
  }

  // A run of children is removed with the commas after them, or at the end with those before them.
  void remove_children(std::string_view parent) {
    const char* run_begin = nullptr;
    const char* run_end = nullptr;
    const char* kept_end = nullptr;
    for (ChildReader reader(parent); const auto child = reader.read_child();) {
      if (document_.is_selected(*child, path_.back())) {
        if (run_begin == nullptr) run_begin = child->get_begin();
        run_end = child->value.end();
        continue;
      }
      if (run_begin != nullptr)
        document_.replace_range({std::exchange(run_begin, nullptr), child->get_begin()});
      kept_end = child->value.end();
    }
    if (run_begin != nullptr)
      document_.replace_range({kept_end != nullptr ? kept_end : run_begin, run_end});
  }
};

class JsonUnwrapEdit : public JsonEdit {
 public:
  JsonUnwrapEdit(JsonDocument& document, EditTarget subject, std::string_view path)
      : JsonEdit(document, std::move(subject), path) {
    if (std::ranges::count(path_, json::wildcard_segment) > 0)
      throw UsageError("'{}' may select several values; use --split for the items of an array",
                       path);
  }

 private:
  bool may_leave_data(std::string_view /*invalid_text*/) const override { return false; }

  bool edit_document(Record& record) override {
    const auto& values = document_.find_values(path_);
    if (values.empty()) return false;
    if (values.back().starts_with('{') || values.back().starts_with('[')) {
      write_document(record, values.back());
    } else {
      subject_.write_value(record, document_.decode_value(values.back()));
    }
    return true;
  }
};

}  // namespace

std::string_view JsonDocument::load_record_text(std::string_view text) {
  if (!text.empty() && text.data() == valid_text_.data() && text.size() == valid_text_.size()) {
    load_valid_text(text);
    return {};
  }
  const std::string_view error = load_text(text);
  if (error.empty()) valid_text_ = text;
  return error;
}

json::Path parse_path_or_root(std::string_view text) {
  return text == "." ? json::Path() : json::parse_path("the path", text);
}

EditPtr make_json_set_edit(JsonDocument& document, EditTarget subject, std::string_view assignment,
                           const std::string& zone) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos)
    throw UsageError("expected PATH=TEMPLATE, but found no '='");
  const bool is_json = assignment.substr(0, equals).ends_with(':');
  return std::make_unique<JsonSetEdit>(document, std::move(subject),
                                       assignment.substr(0, is_json ? equals - 1 : equals), is_json,
                                       assignment.substr(equals + 1), zone);
}

EditPtr make_json_unset_edit(JsonDocument& document, EditTarget subject, std::string_view path) {
  return std::make_unique<JsonUnsetEdit>(document, std::move(subject), path);
}

EditPtr make_json_unwrap_edit(JsonDocument& document, EditTarget subject, std::string_view path) {
  return std::make_unique<JsonUnwrapEdit>(document, std::move(subject), path);
}

}  // namespace runnel::ev_edit
