#include "common/record/record.hpp"

#include <utility>

#include "common/base/text.hpp"

namespace runnel {
namespace {

char* copy_text(std::string_view text, char* out) {
  return std::copy_n(text.data(), text.size(), out);
}

// Writes `key`, which includes its comma and colon, and then the value: `encoded` if that is not
// empty, or else the encoding of `bytes`.
[[gnu::always_inline]] inline char* write_member(std::string_view key, std::string_view bytes,
                                                 std::string_view encoded, char* out) {
  out = copy_text(key, out);
  return encoded.empty() ? encode_value(bytes, out) : copy_text(encoded, out);
}

}  // namespace

std::string_view Record::copy_to_arena(std::string_view bytes) { return arena_.copy_bytes(bytes); }

Header Record::encode_header(std::string_view name, std::string_view value) {
  char* const begin =
      arena_.reserve_bytes(get_value_capacity(name.size()) + get_value_capacity(value.size()));
  char* const name_end = encode_value(name, begin);
  if (*begin != '"')
    return encode_header(escape_unprintable(name), value);  // a JSON key cannot be base64
  *name_end = ':';
  Header header = finish_header({}, begin, name_end + 1, value);
  header.name = retain_bytes(name, begin, name_end);
  return header;
}

void Record::add_header(std::string_view name, std::string_view value) {
  headers_.add_header(encode_header(name, value));
}

void Record::set_header(std::string_view name, std::string_view value) {
  headers_.set_header(encode_header(name, value));
}

void Record::mark_error(std::string_view tool, std::string_view reason) {
  if (is_marked()) return;
  char* const begin = arena_.reserve_bytes(tool.size() + 2 + reason.size());
  error_ = arena_.commit_bytes(begin, copy_text(reason, copy_text(": ", copy_text(tool, begin))));
}

void Record::decode_body() const {
  body_.bytes = unescape_to_arena(arena_, body_.encoded.substr(1, body_.encoded.size() - 2));
  body_.is_escaped = false;
}

void Record::write_json(Buffer& out) const {
  out.append_bytes(record_prefix);
  bool is_first = true;
  headers_.visit_encoded_runs([&](std::string_view run) {
    char* begin = out.reserve_bytes(run.size() + 1);
    if (!std::exchange(is_first, false)) *begin++ = ',';
    out.set_end(copy_text(run, begin));
  });
  // No encoding exceeds get_value_capacity(), whose padding also covers the keys and braces.
  const size_t body_capacity =
      body_.encoded.empty() ? get_value_capacity(body_.bytes.size()) : body_.encoded.size();
  char* end = out.reserve_bytes(get_value_capacity(error_.size()) +
                                get_value_capacity(cursor_.size()) + body_capacity);
  *end++ = '}';
  if (!error_.empty()) end = write_member(R"(,"error":)", error_, {}, end);
  if (!cursor_.empty()) end = write_member(R"(,"cursor":)", cursor_, encoded_cursor_, end);
  end = write_member(R"(,"body":)", body_.bytes, body_.encoded, end);
  out.set_end(copy_text("}\n", end));
}

}  // namespace runnel
