// Finds and replaces values in the text of a JSON document. All other bytes stay as they are, which
// a parser that builds a tree cannot promise. simdjson validates the text first, so the code here
// only has to find where each value ends.
//
// A path selects every member that has its key, also a repeated one. The segment `*` selects all
// members or items.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "common/base/buffer.hpp"
#include "common/json/path.hpp"

namespace runnel {
class JsonValidator;
}

namespace runnel::json {

inline constexpr std::string_view unreachable_field_error =
    "the field may be in JSON inside a string, or in the text before the JSON";

using PathView = std::span<const std::string>;

inline constexpr std::string_view wildcard_segment = "*";

// Returns the size of the value at the start of `json`, which must be valid.
size_t measure_value(std::string_view json);

// Returns the part of `text` that may be a JSON object or array, after any other text, or "".
std::string_view find_document(std::string_view text);

// A member of an object, or an item of an array.
struct Child {
  std::string_view key;  // with its quotes; empty for an item
  std::string_view value;
  size_t index;

  const char* get_begin() const { return key.empty() ? value.data() : key.data(); }
};

class ChildReader {
 public:
  // `value` is valid JSON. A scalar has no children.
  explicit ChildReader(std::string_view value);

  std::optional<Child> read_child();

 private:
  std::string_view remaining_;
  bool is_object_;
  size_t index_ = 0;
};

class DocumentText {
 public:
  DocumentText();
  ~DocumentText();

  // Both return why the text is invalid, or "". load_text() requires an object or an array, which
  // other text may precede, and does not copy `text`.
  std::string_view load_text(std::string_view text);
  std::string_view validate_value(std::string_view json);
  // Like load_text(), for text that it would accept.
  void load_valid_text(std::string_view text);

  std::string_view get_root() const { return root_; }
  bool is_selected(const Child& child, const std::string& segment);
  // Returns the values at `path`, in order. The result is valid until the next call.
  const std::vector<std::string_view>& find_values(PathView path);
  // Returns whether the text before the JSON has `key` with a value, as an unparsed line may.
  bool is_key_before_root(std::string_view key) const;
  // For removing data, where a path that misses it would leak it. Returns the objects and arrays to
  // which the last segment of `path` applies, in order. A key that meets an array applies to each
  // item. Returns null if the path meets a string with JSON that may have the last key, or if
  // is_key_before_root().
  const std::vector<std::string_view>* find_parents(PathView path);
  // Returns the text of a string, and any other value unchanged. It is valid until the next call.
  std::string_view decode_value(std::string_view value);

  // Returns the buffer to which the caller appends the replacement. Each range must follow the
  // previous one.
  Buffer& replace_range(std::string_view range);
  // Returns the whole text with the replacements, or nullopt if there were none.
  std::optional<std::string_view> finish_text();

 private:
  void collect_values(std::string_view value, PathView path);
  bool collect_parents(std::string_view value, PathView path);

  std::unique_ptr<JsonValidator> validator_;
  std::string_view text_;
  std::string_view root_;
  std::vector<std::string_view> values_;
  Buffer result_;
  const char* copied_end_ = nullptr;  // null before the first replacement
};

}  // namespace runnel::json
