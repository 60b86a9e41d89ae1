// A copy of a text in which each byte that is not valid UTF-8 is replaced by U+FFFD, so that a
// pattern in UTF mode can match across it. Converts offsets between the copy and the original.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/text.hpp"

namespace runnel {

class SanitizedUtf8 {
 public:
  // Makes no copy if `text` is valid UTF-8, in which case has_replacements() is false.
  void assign_text(std::string_view text) {
    invalid_bytes_.clear();
    text_.clear();
    if (is_utf8(text)) return;
    for (size_t offset = 0; offset < text.size();) {
      const size_t size = get_character_size(text.substr(offset));
      if (size == 0) invalid_bytes_.push_back({offset, text_.size()});
      text_ += size == 0 ? replacement : text.substr(offset, size);
      offset += std::max<size_t>(size, 1);
    }
  }

  bool has_replacements() const { return !invalid_bytes_.empty(); }
  std::string_view get_text() const { return text_; }
  size_t to_sanitized_offset(size_t offset) const {
    return offset + count_added_bytes(offset, &InvalidByte::original_offset);
  }
  size_t to_original_offset(size_t offset) const {
    return offset - count_added_bytes(offset, &InvalidByte::sanitized_offset);
  }

 private:
  struct InvalidByte {
    size_t original_offset;
    size_t sanitized_offset;
  };

  static constexpr std::string_view replacement = "\uFFFD";

  size_t count_added_bytes(size_t offset, size_t InvalidByte::* offset_member) const {
    return (replacement.size() - 1) *
           (std::ranges::lower_bound(invalid_bytes_, offset, {}, offset_member) -
            invalid_bytes_.begin());
  }

  std::string text_;
  std::vector<InvalidByte> invalid_bytes_;
};

}  // namespace runnel
