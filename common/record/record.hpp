// One event: headers, a body, and optionally an error and a cursor. A record with an error is
// *marked*. man/runnel-record.5.md defines the format.
//
// A record caches the JSON encoding of each part, so that serializing it is mostly copying, and
// decodes its body on first access. It is designed for reuse: after the first few records, it
// allocates no memory. Views that it returns are valid until clear(), and no longer than the line
// or body that it refers to.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "common/base/arena.hpp"
#include "common/base/buffer.hpp"
#include "common/base/digits.hpp"
#include "common/base/units.hpp"
#include "common/record/headers.hpp"
#include "common/record/value.hpp"

namespace runnel {

// Sources split a longer body into marked fragments.
inline constexpr size_t max_body_size = 4 * mebibyte;
// Enough for the headers and the largest body in its worst-case encoding, six bytes for each byte.
inline constexpr size_t max_record_size = 32 * mebibyte;

// The start of every record in the compact form.
inline constexpr std::string_view record_prefix = R"({"headers":{)";

// A header name that is a literal in the code. It must need no escaping, since none is applied.
struct HeaderName : std::string_view {
  consteval explicit HeaderName(const char* name) : std::string_view(name) {}
};

// The headers that more than one tool uses.
namespace header {
inline constexpr HeaderName timestamp{"timestamp"};
// "offset", "year" or "guess": what the event stated of `timestamp`. An arrival time has none.
inline constexpr HeaderName time_trust{"time_trust"};
inline constexpr HeaderName remote_address{"remote_address"};
inline constexpr HeaderName remote_port{"remote_port"};
inline constexpr HeaderName proxy_address{"proxy_address"};
inline constexpr HeaderName port{"port"};
inline constexpr HeaderName blank_lines{"blank_lines"};
inline constexpr HeaderName structured_data{"sd"};
inline constexpr HeaderName origin{"origin"};
inline constexpr HeaderName origin_name{"origin_name"};
inline constexpr HeaderName topic{"topic"};
inline constexpr HeaderName partition{"partition"};
inline constexpr HeaderName offset{"offset"};
inline constexpr HeaderName key{"key"};
inline constexpr HeaderName file{"file"};
}  // namespace header

class Record {
 public:
  void clear() {
    headers_.clear();
    clear_except_headers();
  }

  // A name may repeat, as in Kafka. find_header() returns the last value, as jq does.
  std::span<const Header> get_headers() const { return headers_.get_entries(); }
  std::optional<std::string_view> find_header(std::string_view name) const {
    return headers_.find_value(name);
  }

  // These functions copy their arguments.
  void add_header(std::string_view name, std::string_view value);
  void add_header(HeaderName name, std::string_view value) {
    headers_.add_header(encode_header(name, value));
  }
  void add_header(HeaderName name, int64_t value) {
    headers_.add_header(encode_header(name, value));
  }
  void set_header(std::string_view name, std::string_view value);
  void set_header(HeaderName name, int64_t value) {
    headers_.set_header(encode_header(name, value));
  }
  void set_default_header(std::string_view name, std::string_view value) {
    if (!find_header(name)) add_header(name, value);
  }

  // `predicate` is a bool(std::string_view name). It is called once for each header, in order.
  template <class Predicate>
  void remove_headers_if(Predicate predicate) {
    headers_.remove_headers_if([&](const Header& header) { return predicate(header.name); });
  }

  // Clears this record and gives it the headers of `other`. Their bytes are not copied, so `other`
  // must outlive their use.
  void reset_with_headers(const Record& other) {
    clear_except_headers();
    headers_.assign_headers(other.headers_);
  }
  // A faster repeat of reset_with_headers(other). Since that call, `other` must be unchanged, and
  // the only change to this record's headers may be additions.
  void reset_to_same_headers(const Record& other) {
    clear_except_headers();
    headers_.truncate_to_prefix(other.headers_);
  }

  // A Kafka tombstone has a null body, for which get_body() returns an empty string.
  bool is_tombstone() const { return body_.is_null; }
  std::string_view get_body() const {
    if (body_.is_escaped) decode_body();
    return body_.bytes;
  }
  // Like get_body().size(), but rarely needs to decode the body.
  size_t get_body_size() const {
    return body_.is_escaped && body_.escape_count > 0 ? body_.bytes.size() - body_.escape_count
                                                      : get_body().size();
  }
  // Like out.append_bytes(get_body()), but decodes the body directly into `out`.
  void append_body(Buffer& out) const {
    if (!body_.is_escaped) return out.append_bytes(body_.bytes);
    char* const begin = out.reserve_bytes(json::get_unescape_capacity(body_.bytes.size()));
    out.set_end(json::unescape_string(body_.bytes, begin));
  }
  // False if the parser has proved that the body has no byte below 0x20, such as a line end.
  bool may_have_control_bytes() const { return body_.may_have_control_bytes; }
  // Does not copy `bytes`.
  void set_body(std::string_view bytes) { body_ = {.bytes = bytes}; }
  void copy_body(std::string_view bytes) { set_body(arena_.copy_bytes(bytes)); }
  void set_tombstone() { body_ = {.encoded = "null", .is_null = true}; }

  bool is_marked() const { return !error_.empty(); }
  std::string_view get_error() const { return error_; }
  // Sets the error to "tool: reason", unless the record is already marked.
  void mark_error(std::string_view tool, std::string_view reason);
  void set_error(std::string_view error) { error_ = arena_.copy_bytes(error); }

  std::string_view get_cursor() const { return cursor_; }
  void set_cursor(std::string_view cursor) {
    cursor_ = arena_.copy_bytes(cursor);
    encoded_cursor_ = {};
  }
  // A faster set_cursor(), which does not copy. `quoted` includes its quotes and needs no escaping.
  void set_quoted_cursor(std::string_view quoted) {
    cursor_ = quoted.substr(1, quoted.size() - 2);
    encoded_cursor_ = quoted;
  }

  // Appends the compact form and an LF to `out`.
  void write_json(Buffer& out) const;

 private:
  friend class CompactParser;

  struct Body {
    std::string_view bytes;
    std::string_view encoded;  // the whole JSON value; empty if it is not cached
    bool is_escaped = false;   // `bytes` is still the content of the string `encoded`
    bool is_null = false;
    bool may_have_control_bytes = true;
    uint32_t escape_count = 0;  // if it is known, and each escape has two bytes; otherwise 0
  };

  void clear_except_headers() {
    body_ = {};
    error_ = {};
    cursor_ = {};
    encoded_cursor_ = {};
    arena_.clear();
  }

  char* encode_name(HeaderName name, size_t value_capacity) {
    char* const begin = arena_.reserve_bytes(name.size() + 4 + value_capacity);
    *begin = '"';
    std::memcpy(std::copy_n(name.data(), name.size(), begin + 1), "\":\"", 4);
    return begin;
  }
  // Appends a comma to the encoded header, so that the next header in the arena continues the same
  // run in Headers::visit_encoded_runs().
  std::string_view commit_encoded_header(const char* begin, char* end) {
    *end = ',';
    arena_.commit_bytes(begin, end + 1);
    return {begin, end};
  }
  Header encode_header(HeaderName name, int64_t value) {
    char* const begin = encode_name(name, integer_buffer_size + 2);
    char* const digits = begin + name.size() + 4;
    char* const end = format_integer(value, digits);
    *end = '"';
    return {name, {digits, end}, commit_encoded_header(begin, end + 1)};
  }
  Header encode_header(HeaderName name, std::string_view value) {
    char* const begin = encode_name(name, get_value_capacity(value.size()));
    return finish_header(name, begin, begin + name.size() + 3, value);
  }
  Header encode_header(std::string_view name, std::string_view value);
  Header finish_header(std::string_view name, const char* begin, char* value_begin,
                       std::string_view value) {
    char* const end = encode_value(value, value_begin);
    const std::string_view encoded = commit_encoded_header(begin, end);
    return {name, retain_bytes(value, value_begin, end), encoded};
  }
  // Returns a view of `bytes` that this record owns. If their encoding only added quotes, that is
  // the text between the quotes, and nothing is copied.
  std::string_view retain_bytes(std::string_view bytes, const char* encoded_begin,
                                const char* encoded_end) {
    const std::string_view content(encoded_begin + 1, encoded_end - 1);
    if (content.size() == bytes.size()) [[likely]] {
      return content;
    }
    return copy_to_arena(bytes);
  }
  std::string_view copy_to_arena(std::string_view bytes);  // rare, so not inlined
  void decode_body() const;

  std::unique_ptr<json::QuoteIndex> index_;  // of the parsed line; `headers_` points into it
  Headers headers_;
  mutable Body body_;
  std::string_view error_;
  std::string_view cursor_;
  std::string_view encoded_cursor_;  // empty if it is not cached
  mutable Arena arena_;
};

}  // namespace runnel
