// A text, and what remains of it after each round of decoding. Layer 0 is the text itself, and each
// later layer has one kind of escape decoded: backslashes, percent signs, full-width characters, or
// a few others.
//
// Every layer must be searched, because decoding can be wrong: in "100%13812345678" there is no
// escape. A range is only ever replaced in whole escapes, so that the rest still decodes.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "common/base/buffer.hpp"

namespace runnel::ev_mask {

struct TextRange {
  size_t begin;
  size_t end;
};

class TextLayers {
 public:
  static constexpr size_t max_layer_count = 12;

  // Returns false if `text` has more layers than that. Those that fit are still available.
  bool decode_text(std::string_view text);

  size_t get_layer_count() const { return layer_count_; }
  std::string_view get_text(size_t layer) const { return layers_[layer].text; }
  std::string_view get_last_text() const { return get_text(layer_count_ - 1); }
  bool has_backslash_escapes() const { return has_backslash_escapes_; }  // in layer 0

  // Returns the range of the last layer whose source is wholly in `range` of `layer`.
  TextRange map_to_last_layer(size_t layer, TextRange range) const;
  // Returns the range of layer 0 that is the source of `range` of the last layer.
  TextRange map_to_source(TextRange range) const;

 private:
  struct Escape {
    uint32_t source_begin;
    uint32_t source_end;
    uint32_t begin;
    uint32_t end;
  };

  struct Layer {
    std::string_view text;
    Buffer buffer;
    std::vector<Escape> escapes;  // what differs from the previous layer
  };

  template <class Decoder>
  bool add_layer(char marker, Decoder decode_escape);

  std::array<Layer, max_layer_count + 1> layers_;
  size_t layer_count_ = 0;
  bool is_truncated_ = false;
  bool has_backslash_escapes_ = false;
};

}  // namespace runnel::ev_mask
