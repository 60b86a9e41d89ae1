#include "tools/ev-mask/text_layers.hpp"

#include "common/base/escapes.hpp"

namespace runnel::ev_mask {
namespace {

// C and Git write \346 for a byte, and rsyslog writes #012 for a control character.
DecodedEscape decode_octal_escape(std::string_view text) {
  const auto byte = text.size() < 4 ? std::nullopt : parse_integer<uint8_t>(text.substr(1, 3), 8);
  return byte && (text.front() == '\\' || *byte < ' ')
             ? DecodedEscape{4, 1, {static_cast<char>(*byte)}}
             : DecodedEscape();
}

// The sequence that sets a terminal's colour is a boundary, like ESC alone.
DecodedEscape decode_colour_sequence(std::string_view text) {
  if (!consume_prefix(text, "\x1B[")) return {};
  const size_t size =
      take_prefix_while(text, 32, [](char c) { return is_digit(c) || c == ';'; }).size();
  return text.starts_with('m') ? DecodedEscape{static_cast<uint8_t>(size + 3), 1, {'\x1B'}}
                               : DecodedEscape();
}

// U+2010 to U+2015.
DecodedEscape decode_dash(std::string_view text) {
  const bool is_dash =
      text.starts_with("\xE2\x80") && text.size() > 2 && static_cast<uint8_t>(text[2] - 0x90) <= 5;
  return is_dash ? DecodedEscape{3, 1, {'-'}} : DecodedEscape();
}

// U+FF01 to U+FF5E, in UTF-8.
DecodedEscape decode_full_width(std::string_view text) {
  if (text.size() < 3 || (text[1] & 0xFE) != 0xBC || (text[2] & 0xC0) != 0x80) return {};
  const int code = ((text[1] & 1) << 6 | (text[2] & 0x3F)) + ' ';
  return code > ' ' && code <= '~' ? DecodedEscape{3, 1, {static_cast<char>(code)}}
                                   : DecodedEscape();
}

DecodedEscape decode_ideographic_space(std::string_view text) {
  return text.starts_with("\u3000") ? DecodedEscape{3, 1, {' '}} : DecodedEscape();
}

DecodedEscape decode_no_break_space(std::string_view text) {
  return text.starts_with("\u00A0") ? DecodedEscape{2, 1, {' '}} : DecodedEscape();
}

DecodedEscape decode_gbk_full_width(std::string_view text) {
  const int code = text.size() < 2 ? 0 : static_cast<uint8_t>(text[1]) - 0x80;
  // In A3 A3, the first byte more likely ends a character, such as the full stop A1 A3.
  return code > ' ' && code <= '~' && code != '#' ? DecodedEscape{2, 1, {static_cast<char>(code)}}
                                                  : DecodedEscape();
}

}  // namespace

// Returns false if the last layer has no such escape, or there is no room for another layer.
template <class Decoder>
bool TextLayers::add_layer(char marker, Decoder decode_escape) {
  const std::string_view source = get_last_text();
  Layer& layer = layers_[layer_count_];
  layer.escapes.clear();
  uint32_t removed_size = 0;
  const auto record_escape = [&](std::string_view text) {
    const DecodedEscape escape = decode_escape(text);
    if (escape.source_size == 0) return escape;
    const auto begin = static_cast<uint32_t>(text.data() - source.data());
    layer.escapes.push_back({begin, begin + escape.source_size, begin - removed_size,
                             begin - removed_size + escape.size});
    removed_size += escape.source_size - escape.size;
    return escape;
  };
  layer.text = decode_escapes(source, marker, record_escape, layer.buffer);
  if (layer.escapes.empty()) return false;
  is_truncated_ = layer_count_ == max_layer_count;
  if (!is_truncated_) ++layer_count_;
  return !is_truncated_;
}

bool TextLayers::decode_text(std::string_view text) {
  layers_[0].text = text;
  layer_count_ = 1;
  is_truncated_ = false;
  has_backslash_escapes_ = false;
  uint8_t markers = 0;  // without branches, so that the compiler vectorizes the loop
  for (const char byte : text)
    markers |= static_cast<uint8_t>(int{byte == '\\'} | int{byte == '%'} | int{byte == '#'} |
                                    int{byte == '\x1B'} | (byte & 0x80));
  if (markers == 0) return true;
  has_backslash_escapes_ = add_layer('\\', decode_backslash_escape);
  // JSON in JSON is decoded fully first, because its escapes may be inside a percent escape.
  for (bool has_escapes = has_backslash_escapes_;; has_escapes = true) {
    while (has_escapes) has_escapes = add_layer('\\', decode_backslash_escape);
    if (!add_layer('%', decode_percent_escape)) break;
  }
  add_layer('\\', decode_octal_escape);
  add_layer('#', decode_octal_escape);
  add_layer('\x1B', decode_colour_sequence);
  char all_bits = 0;
  for (const char byte : get_last_text()) all_bits |= byte;
  if (is_ascii(all_bits)) return !is_truncated_;
  add_layer('\xEF', decode_full_width);
  add_layer('\xE2', decode_dash);
  add_layer('\xE3', decode_ideographic_space);
  add_layer('\xC2', decode_no_break_space);
  if (!is_utf8(get_last_text())) add_layer('\xA3', decode_gbk_full_width);
  return !is_truncated_;
}

TextRange TextLayers::map_to_last_layer(size_t layer, TextRange range) const {
  while (++layer < layer_count_) {
    const std::vector<Escape>& escapes = layers_[layer].escapes;
    const auto map_offset = [&](size_t offset, bool is_end) -> size_t {
      const auto next = std::ranges::lower_bound(escapes, offset, {}, &Escape::source_begin);
      if (next == escapes.begin()) return offset;
      const Escape& escape = next[-1];
      if (offset >= escape.source_end) return offset - escape.source_end + escape.end;
      return is_end ? escape.begin : escape.end;
    };
    range = {map_offset(range.begin, false), map_offset(range.end, true)};
  }
  return range;
}

TextRange TextLayers::map_to_source(TextRange range) const {
  for (size_t layer = layer_count_ - 1; layer > 0; --layer) {
    const std::vector<Escape>& escapes = layers_[layer].escapes;
    const auto map_offset = [&](size_t offset, bool is_end) -> size_t {
      const auto next = std::ranges::lower_bound(escapes, offset, {}, &Escape::begin);
      if (next == escapes.begin()) return offset;
      const Escape& escape = next[-1];
      if (offset >= escape.end) return offset - escape.end + escape.source_end;
      return is_end ? escape.source_end : escape.source_begin;
    };
    range = {map_offset(range.begin, false), map_offset(range.end, true)};
  }
  return range;
}

}  // namespace runnel::ev_mask
