#include "common/record/compact_parser.hpp"

#include "common/record/value.hpp"

namespace runnel {

constexpr std::string_view spaced_record_prefix = R"({"headers": {)";

// Scans one indexed line. `offset_` is always outside any string, and `quote_count_` is the number
// of quotes before it.
template <bool has_spaces>
class CompactParser::Scanner {
 public:
  Scanner(std::string_view line, const json::QuoteIndex& index, Record& record)
      : line_(line), index_(index), record_(record) {}

  bool scan_record() {
    if (!skip_key(has_spaces ? spaced_record_prefix : record_prefix)) return false;
    if (!(has_spaces ? scan_spaced_headers() : scan_headers())) return false;
    if (skip_key(has_spaces ? R"(, "error": )" : R"(,"error":)") && !scan_value(record_.error_))
      return false;
    if (skip_key(has_spaces ? R"(, "cursor": )" : R"(,"cursor":)") && !scan_cursor()) return false;
    return skip_key(has_spaces ? R"(, "body": )" : R"(,"body":)") && scan_body() &&
           skip_byte('}') && offset_ == line_.size();
  }

 private:
  bool skip_byte(char c) {
    if (offset_ == line_.size() || line_[offset_] != c) return false;
    ++offset_;
    return true;
  }

  bool skip_text(std::string_view text) {
    if (line_.size() - offset_ < text.size()) return false;
    if (std::memcmp(line_.data() + offset_, text.data(), text.size()) != 0) return false;
    offset_ += text.size();
    return true;
  }

  // Skips the literal `text`, which contains exactly one quoted string.
  bool skip_key(std::string_view text) {
    if (!skip_text(text)) return false;
    quote_count_ += 2;
    return true;
  }

  bool scan_raw_string(std::string_view& content) {
    if (quote_count_ + 2 > index_.count || index_.offsets[quote_count_] != offset_) return false;
    const size_t closing_quote = index_.offsets[quote_count_ + 1];
    content = {line_.data() + offset_ + 1, closing_quote - offset_ - 1};
    offset_ = closing_quote + 1;
    quote_count_ += 2;
    return true;
  }

  bool can_have_escapes() const { return index_.first_backslash < offset_; }

  bool scan_string(std::string_view& text) {
    if (!scan_raw_string(text)) return false;
    if (can_have_escapes()) [[unlikely]] {
      text = unescape_to_arena(record_.arena_, text);
    }
    return true;
  }

  bool scan_base64(std::string_view& bytes) {
    std::string_view text;
    if (!skip_key(base64_prefix) || !scan_raw_string(text) || !skip_byte('}')) return false;
    const auto decoded = decode_base64_to_arena(record_.arena_, text);
    if (decoded) bytes = *decoded;
    return decoded.has_value();
  }

  bool scan_value(std::string_view& bytes) { return scan_string(bytes) || scan_base64(bytes); }

  std::string_view get_text_since(size_t begin) const {
    return {line_.data() + begin, offset_ - begin};
  }

  // Scans the leading headers that have no escape sequence or base64, and returns false if there
  // are none. A quote that follows a colon or a comma must be the next one in the index, so the two
  // bytes after each closing quote are enough to verify the structure.
  bool scan_plain_headers() {
    constexpr size_t stride = Headers::quotes_per_header;
    const char* const line = line_.data();
    const auto is_followed_by = [&](uint32_t quote, const char* bytes) {
      return std::memcmp(line + quote + 1, bytes, 2) == 0;
    };
    const uint32_t* const first = index_.offsets.data() + quote_count_;
    const uint32_t* const last = index_.offsets.data() + index_.count;
    const uint32_t* next = first;
    if (last - first <= ptrdiff_t{stride} || *first != offset_) return false;
    // At least two more quotes follow any header, so no comparison reads past the line.
    while (last - next > ptrdiff_t{stride + 1} && is_followed_by(next[1], ":\"")) {
      next += stride;
      if (!is_followed_by(next[-1], ",\"")) break;
    }
    while (next != first && next[-1] > index_.first_backslash) next -= stride;
    if (next == first) return false;
    record_.headers_.assign_quote_offsets(line, {first, next});
    offset_ = next[-1] + size_t{1};
    quote_count_ += next - first;
    return true;
  }

  bool scan_headers() {
    if (skip_byte('}')) return true;
    if (scan_plain_headers() && !skip_byte(',')) return skip_byte('}');
    do {
      const size_t begin = offset_;
      Header header;
      if (!scan_string(header.name) || !skip_byte(':') || !scan_value(header.value)) return false;
      header.encoded = get_text_since(begin);
      record_.headers_.add_header(header);
    } while (skip_byte(','));
    return skip_byte('}');
  }

  // The headers are encoded again, without the spaces.
  bool scan_spaced_headers() {
    if (skip_byte('}')) return true;
    do {
      std::string_view name;
      std::string_view value;
      if (!scan_string(name) || !skip_text(": ") || !scan_value(value)) return false;
      record_.add_header(name, value);
    } while (skip_text(", "));
    return skip_byte('}');
  }

  bool scan_cursor() {
    const size_t begin = offset_;
    if (!scan_value(record_.cursor_)) return false;
    record_.encoded_cursor_ = get_text_since(begin);
    return true;
  }

  bool scan_body() {
    Record::Body& body = record_.body_;
    const size_t begin = offset_;
    if (scan_raw_string(body.bytes)) {
      body.is_escaped = can_have_escapes();
      body.may_have_control_bytes = index_.has_control_escape;
      if (index_.first_backslash > begin && !index_.has_control_escape)
        body.escape_count = static_cast<uint32_t>(index_.escape_count);
    } else if (skip_text("null")) {
      body.is_null = true;
    } else if (!scan_base64(body.bytes)) {
      return false;
    }
    body.encoded = get_text_since(begin);
    return true;
  }

  std::string_view line_;
  const json::QuoteIndex& index_;
  Record& record_;
  size_t offset_ = 0;
  size_t quote_count_ = 0;
};

template <bool has_spaces>
size_t CompactParser::scan_first_record(std::string_view text, Record& record) {
  record.clear();
  if (!record.index_) record.index_ = std::make_unique_for_overwrite<json::QuoteIndex>();
  json::QuoteIndex& index = *record.index_;
  const bool is_record =
      json::index_quotes(text, index) &&
      Scanner<has_spaces>({text.data(), index.line_size}, index, record).scan_record();
  return is_record ? index.line_size : 0;
}

// Flattened, so that the Scanner's state stays in registers.
[[gnu::flatten]] size_t CompactParser::parse_first_record(std::string_view text, Record& record) {
  return scan_first_record<false>(text, record);
}

[[gnu::flatten]] bool CompactParser::parse_spaced_record(std::string_view line, Record& record) {
  return line.starts_with(spaced_record_prefix) &&
         scan_first_record<true>(line, record) == line.size();
}

}  // namespace runnel
