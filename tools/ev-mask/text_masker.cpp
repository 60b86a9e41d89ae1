#include "tools/ev-mask/text_masker.hpp"

#include <algorithm>
#include <tuple>

#include "tools/ev-mask/range_writer.hpp"

namespace runnel::ev_mask {
namespace {

// A pattern matches bytes, and a part of a character would be left as invalid UTF-8.
std::string_view extend_to_characters(std::string_view text, size_t begin, size_t end) {
  const auto is_continuation = [&](size_t offset) {
    return offset < text.size() && (text[offset] & 0xC0) == 0x80;
  };
  for (int count = 0; count < 3 && begin > 0 && is_continuation(begin); ++count) --begin;
  for (int count = 0; count < 3 && is_continuation(end); ++count) ++end;
  return text.substr(begin, end - begin);
}

}  // namespace

TextMasker::TextMasker(DetectorSet detectors, const std::vector<std::string>& patterns,
                       Replacer& replacer)
    : detectors_(detectors), patterns_(patterns.begin(), patterns.end()), replacer_(replacer) {}

std::optional<std::string_view> TextMasker::mask_text(std::string_view text,
                                                      std::string_view& error) {
  if (!has_searches()) return std::nullopt;
  if (!layers_.decode_text(text)) error = "cannot search text that is escaped more than 11 times";
  matches_.clear();
  for (size_t layer = 0; layer < layers_.get_layer_count(); ++layer) search_layer(layer, error);
  if (matches_.empty()) return std::nullopt;
  return replace_matches();
}

void TextMasker::search_layer(size_t layer, std::string_view& error) {
  const std::string_view text = layers_.get_text(layer);
  layer_matches_.clear();
  // In JSON a backslash is always an escape, and the digits of \u5355 are not those of a number.
  const bool is_escaped_json = layer == 0 && layers_.has_backslash_escapes() &&
                               text.starts_with("{\"") && text.ends_with('}');
  if (!is_escaped_json) find_personal_data(text, detectors_, layer_matches_);
  if (!search_patterns(text)) error = "a --pattern exceeded the PCRE2 match limit on this record";
  for (const Match& match : layer_matches_) {
    const auto begin = static_cast<size_t>(match.text.begin() - text.begin());
    const TextRange range = layers_.map_to_last_layer(layer, {begin, begin + match.text.size()});
    if (range.begin < range.end) matches_.push_back({range, layer, match});
  }
}

// Returns false if a search exceeds its limit.
bool TextMasker::search_patterns(std::string_view text) {
  bool is_complete = true;
  for (Regex& pattern : patterns_) {
    for (size_t offset = 0; offset < text.size();) {
      const Regex::Result result = pattern.find_match(text, offset);
      is_complete &= result != Regex::Result::limit_exceeded;
      if (result != Regex::Result::match) break;
      if (pattern.get_match_begin() < pattern.get_match_end())
        layer_matches_.push_back(
            {DataKind::other,
             extend_to_characters(text, pattern.get_match_begin(), pattern.get_match_end())});
      offset = std::max(pattern.get_match_end(), offset + 1);
    }
  }
  return is_complete;
}

// Overlapping matches get one replacement: that of the first, longest and most decoded one.
std::string_view TextMasker::replace_matches() {
  std::ranges::sort(matches_, [](const LocatedMatch& a, const LocatedMatch& b) {
    return std::tie(a.range.begin, b.range.end, b.layer, a.match.kind) <
           std::tie(b.range.begin, a.range.end, a.layer, b.match.kind);
  });
  RangeWriter writer(layers_, validator_, result_);
  for (auto next = matches_.begin(); next != matches_.end(); ++match_count_) {
    const Match& match = next->match;
    TextRange range = next->range;
    bool is_plain = true;
    for (; next != matches_.end() && next->range.begin < range.end; ++next) {
      range.end = std::max(range.end, next->range.end);
      is_plain &= next->match.kind != DataKind::other;
    }
    writer.replace_range(range, replacer_.compute_replacement(match), is_plain);
  }
  return writer.finish_text();
}

}  // namespace runnel::ev_mask
