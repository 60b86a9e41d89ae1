// Finds the items for --split.
#pragma once

#include <string_view>
#include <vector>

#include "tools/ev-edit/json_edits.hpp"

namespace runnel::ev_edit {

class ArraySplitter {
 public:
  enum class Result { split, absent, marked };

  // Throws UsageError if `path` is invalid.
  ArraySplitter(JsonDocument& document, std::string_view path);

  // Marks `record` if its body is not JSON, or has no array at the path, or more than `max_count`
  // items there. The items are parts of the body, and are valid until the next call.
  Result find_items(Record& record, size_t max_count);
  const std::vector<std::string_view>& get_items() const { return items_; }

  // Returns a copy of `record` whose body is `item`. It is valid until the next call.
  Record& build_item_record(const Record& record, std::string_view item);

 private:
  std::string_view collect_items(const Record& record, std::span<const std::string_view> arrays,
                                 size_t max_count);

  JsonDocument& document_;
  json::Path path_;
  std::string type_error_;
  std::vector<std::string_view> items_;
  Record item_record_;
};

}  // namespace runnel::ev_edit
