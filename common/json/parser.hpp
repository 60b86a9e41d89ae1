// Wraps simdjson's on-demand parser, and copies the input to a buffer with the padding it requires.
#pragma once

#include <simdjson.h>

#include <algorithm>
#include <string_view>

#include "common/base/buffer.hpp"
#include "common/json/strings.hpp"

namespace runnel::json {

class Parser {
 public:
  // The document, and every view into it, is valid until the next call.
  simdjson::simdjson_result<simdjson::ondemand::document> parse_document(std::string_view text) {
    padded_.clear();
    padded_.reserve_bytes(text.size() + padding_size);
    padded_.append_bytes(text);
    std::memset(padded_.reserve_bytes(0), ' ', padding_size);
    return parser_.iterate(padded_.get_view().data(), text.size(), padded_.get_capacity());
  }

  // Returns the copy of the latest `text`, which has the padding for may_contain_key().
  std::string_view get_text() const { return padded_.get_view(); }

 private:
  static constexpr size_t padding_size = std::max(simdjson::SIMDJSON_PADDING, key_scan_padding);

  Buffer padded_;
  simdjson::ondemand::parser parser_;
};

}  // namespace runnel::json
