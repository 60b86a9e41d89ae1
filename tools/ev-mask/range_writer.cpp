#include "tools/ev-mask/range_writer.hpp"

#include "common/base/text.hpp"
#include "common/json/string_size.hpp"

namespace runnel::ev_mask {
namespace {

constexpr std::string_view number_bytes = "0123456789+-.eE";
constexpr std::string_view whitespace_bytes = " \t\r\n";
constexpr std::string_view punctuation_bytes = " \t\r\n{}[],:\"";
// It keeps the search for the context of many ranges linear.
constexpr size_t max_context_size = 1024;

// Returns the offset of the first of the `bytes` that precede `offset`.
size_t skip_backward(std::string_view text, size_t offset, std::string_view bytes) {
  const size_t limit = offset - std::min(offset, max_context_size);
  while (offset > limit && std::ranges::find(bytes, text[offset - 1]) != bytes.end()) --offset;
  return offset;
}

bool is_preceded_by(std::string_view text, size_t offset, std::string_view bytes) {
  return offset > 0 && std::ranges::find(bytes, text[offset - 1]) != bytes.end();
}

}  // namespace

RangeWriter::RangeWriter(const TextLayers& layers, json::DocumentText& validator, Buffer& result)
    : layers_(layers), validator_(validator), result_(result), text_(layers.get_text(0)) {
  result_.clear();
  std::string_view document = json::find_document(text_);
  if (const std::string_view trimmed = trim_whitespace(text_);
      trimmed.starts_with('"') && trimmed.ends_with('"'))
    document = trimmed;
  if (document.empty()) return;
  document_ = {static_cast<size_t>(document.begin() - text_.begin()),
               static_cast<size_t>(document.end() - text_.begin())};
  token_ = {document_.begin, document_.begin};
}

void RangeWriter::replace_range(TextRange range, std::string_view replacement, bool is_plain) {
  const TextRange source = layers_.map_to_source(range);
  if (source.end <= document_.begin || source.begin >= document_.end ||
      is_inside_string(source, is_plain) || !is_valid_document())
    return replace_in_text(range, replacement);
  replace_source({source.begin, document_.begin}, replacement);
  replace_tokens(source, replacement);
}

// Assumes that the document is valid.
bool RangeWriter::is_inside_string(TextRange source, bool is_plain) {
  // Outside a string, a number follows a bracket, a comma or a colon.
  const size_t context_end =
      skip_backward(text_, skip_backward(text_, source.begin, number_bytes), whitespace_bytes);
  if (is_plain && source.begin - context_end < max_context_size &&
      !is_preceded_by(text_, context_end, "[,:"))
    return true;
  advance_token(source.begin);
  return text_[token_.begin] == '"' && source.begin > token_.begin && source.end < token_.end;
}

// JavaScript writes an unpaired surrogate for a truncated emoji, which simdjson would refuse.
bool RangeWriter::is_valid_document() {
  if (is_valid_) return *is_valid_;
  std::string document(text_.substr(document_.begin, document_.end - document_.begin));
  for (size_t offset = 0; (offset = document.find("\\u", offset)) != std::string::npos;
       offset += 2) {
    if (offset + 2 < document.size() && (document[offset + 2] | 0x20) == 'd')
      document[offset + 2] = '0';
  }
  return is_valid_.emplace(validator_.validate_value(document).empty());
}

// Moves to the first token that ends after `offset`, or to the last one.
void RangeWriter::advance_token(size_t offset) {
  while ((token_.end <= offset || token_.end == token_.begin) && token_.end < document_.end) {
    const std::string_view remaining = text_.substr(token_.end, document_.end - token_.end);
    const size_t size =
        remaining.starts_with('"')
            ? measure_json_string(remaining)
            : std::clamp<size_t>(remaining.find_first_of(punctuation_bytes), 1, remaining.size());
    token_ = {token_.end, token_.end + size};
  }
}

void RangeWriter::replace_tokens(TextRange source, std::string_view replacement) {
  for (advance_token(source.begin);; advance_token(token_.end)) {
    if (text_[token_.begin] == '"') {
      replace_source(
          {std::max(source.begin, token_.begin + 1), std::min(source.end, token_.end - 1)},
          replacement);
    } else if (punctuation_bytes.find(text_[token_.begin]) == std::string_view::npos) {
      replace_source(token_, replacement, "\"");
    }
    if (token_.end >= std::min(source.end, document_.end)) return;
  }
}

// The text may have escaped JSON, in which a number needs quotes that are escaped like its key's.
void RangeWriter::replace_in_text(TextRange range, std::string_view replacement) {
  const std::string_view text = layers_.get_last_text();
  if (layers_.get_layer_count() > 1 &&
      std::ranges::all_of(text.substr(range.begin, range.end - range.begin), is_digit)) {
    const std::string_view following = text.substr(range.end, max_context_size);
    const TextRange number{
        skip_backward(text, range.begin, number_bytes),
        range.end + std::min(following.find_first_not_of(number_bytes), following.size())};
    const size_t colon_end = skip_backward(text, number.begin, "0123456789+-.eE[], \t\r\n");
    const size_t key_end = is_preceded_by(text, colon_end, ":")
                               ? skip_backward(text, colon_end - 1, whitespace_bytes)
                               : 0;
    if (is_preceded_by(text, key_end, "\"") && number.end < text.size() &&
        std::string_view(",]} \t\r\n").find(text[number.end]) != std::string_view::npos) {
      const TextRange quote = layers_.map_to_source({key_end - 1, key_end});
      if (quote.end - quote.begin > 1)
        return replace_source(layers_.map_to_source(number), replacement,
                              text_.substr(quote.begin, quote.end - quote.begin));
    }
  }
  replace_source(layers_.map_to_source(range), replacement);
}

// Omits the part of `source` that an earlier range has replaced.
void RangeWriter::replace_source(TextRange source, std::string_view replacement,
                                 std::string_view quote) {
  source.begin = std::max(source.begin, copied_size_);
  if (source.begin >= source.end) return;
  for (const std::string_view part :
       {text_.substr(copied_size_, source.begin - copied_size_), quote, replacement, quote})
    result_.append_bytes(part);
  copied_size_ = source.end;
}

std::string_view RangeWriter::finish_text() {
  result_.append_bytes(text_.substr(copied_size_));
  return result_.get_view();
}

}  // namespace runnel::ev_mask
