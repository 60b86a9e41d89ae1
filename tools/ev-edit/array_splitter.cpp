#include "tools/ev-edit/array_splitter.hpp"

namespace runnel::ev_edit {
namespace {

// Each item repeats the headers, so a small record could otherwise fill a disk.
constexpr size_t max_copied_header_size = 256 * mebibyte;

}  // namespace

ArraySplitter::ArraySplitter(JsonDocument& document, std::string_view path)
    : document_(document),
      path_(parse_path_or_root(path)),
      type_error_(fmt::format("cannot split '{}': it is not an array", path)) {}

ArraySplitter::Result ArraySplitter::find_items(Record& record, size_t max_count) {
  if (record.is_tombstone()) return Result::absent;
  std::string_view error = document_.load_record_text(record.get_body());
  if (error.empty()) {
    const auto& arrays = document_.find_values(path_);
    if (std::ranges::count(arrays, "null") == std::ssize(arrays)) return Result::absent;
    error = collect_items(record, arrays, max_count);
  }
  if (error.empty()) return Result::split;
  mark_record(record, error);
  return Result::marked;
}

std::string_view ArraySplitter::collect_items(const Record& record,
                                              std::span<const std::string_view> arrays,
                                              size_t max_count) {
  items_.clear();
  for (const std::string_view array : arrays) {
    if (!array.starts_with('[') && array != "null") return type_error_;
    for (json::ChildReader reader(array); const auto child = reader.read_child();) {
      if (items_.size() == max_count) return "cannot split a record into more than 65535 items";
      items_.push_back(child->value);
    }
  }
  size_t header_size = record.get_error().size();
  for (const Header& record_header : record.get_headers())
    header_size += record_header.encoded.size();
  return header_size * items_.size() > max_copied_header_size
             ? "cannot split a record whose items would have more than 256M of headers"
             : "";
}

Record& ArraySplitter::build_item_record(const Record& record, std::string_view item) {
  item_record_.reset_with_headers(record);
  item_record_.set_error(record.get_error());
  item_record_.set_cursor(record.get_cursor());
  item.starts_with('"') ? item_record_.copy_body(document_.decode_value(item))
                        : item_record_.set_body(item);
  document_.set_valid_text(item.starts_with('{') || item.starts_with('[') ? item : "");
  return item_record_;
}

}  // namespace runnel::ev_edit
