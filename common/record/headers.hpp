// The headers of one record, in order. They are views, so the caller keeps their bytes alive.
//
// Most tools read one or two headers and pass the others through. The leading headers of a parsed
// line are therefore *lazy*: only the offsets of their quotes are stored. They are *materialized*
// as Header objects when a header is set or removed, or when get_entries() is called.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace runnel {

struct Header {
  std::string_view name;     // UTF-8
  std::string_view value;    // any bytes
  std::string_view encoded;  // "name":"value"
};

class Headers {
 public:
  static constexpr size_t quotes_per_header = 4;

  void clear() {
    lazy_quotes_ = {};
    count_ = 0;
  }

  // Replaces all headers with lazy ones. `quotes` has `quotes_per_header` offsets into `line` for
  // each header. The headers must be adjacent, and have no escape sequences.
  void assign_quote_offsets(const char* line, std::span<const uint32_t> quotes) {
    line_ = line;
    lazy_quotes_ = quotes;
    count_ = 0;
  }

  void assign_headers(const Headers& other);
  // A faster repeat of assign_headers(other). Since that call, `other` must be unchanged, and this
  // object may only have had headers added.
  void truncate_to_prefix(const Headers& other) { count_ = other.count_; }

  void add_header(Header header) { allocate_slot() = header; }

  // Replaces the last header with the same name, or adds `header` if there is none.
  void set_header(Header header) {
    ensure_headers_materialized();
    Header* const existing = find_last_materialized(header.name);
    if (existing == nullptr) return add_header(header);
    *existing = header;
  }

  template <class Predicate>
  void remove_headers_if(Predicate predicate) {
    ensure_headers_materialized();
    count_ = std::remove_if(slots_.data(), slots_.data() + count_, predicate) - slots_.data();
  }

  // Returns the value of the last header called `name`.
  std::optional<std::string_view> find_value(std::string_view name) const {
    if (const Header* const header = find_last_materialized(name)) return header->value;
    for (const uint32_t* quotes = lazy_quotes_.data() + lazy_quotes_.size();
         quotes != lazy_quotes_.data();) {
      quotes -= quotes_per_header;
      if (quotes[1] - quotes[0] == name.size() + 1 && decode_lazy_header(quotes).name == name)
          [[unlikely]] {
        return decode_lazy_header(quotes).value;
      }
    }
    return std::nullopt;
  }

  std::span<const Header> get_entries() const {
    ensure_headers_materialized();
    return {slots_.data(), count_};
  }

  // Calls `visit_run`, a void(std::string_view), with the encoded headers. Headers that are
  // adjacent in memory are passed as one run, to minimize copies. The caller writes a comma between
  // runs.
  template <class Visitor>
  void visit_encoded_runs(Visitor visit_run) const {
    if (!lazy_quotes_.empty())
      visit_run(std::string_view(line_ + lazy_quotes_.front(), line_ + lazy_quotes_.back() + 1));
    const Header* const last = slots_.data() + count_;
    for (const Header* header = slots_.data(); header != last;) {
      const char* const begin = header->encoded.begin();
      const char* end = header->encoded.end();
      for (++header; header != last && header->encoded.begin() == end + 1; ++header)
        end = header->encoded.end();
      visit_run(std::string_view(begin, end));
    }
  }

 private:
  Header decode_lazy_header(const uint32_t* quotes) const {
    return {{line_ + quotes[0] + 1, line_ + quotes[1]},
            {line_ + quotes[2] + 1, line_ + quotes[3]},
            {line_ + quotes[0], line_ + quotes[3] + 1}};
  }

  Header* find_last_materialized(std::string_view name) const {
    for (size_t i = count_; i-- > 0;) {
      if (slots_[i].name == name) return &slots_[i];
    }
    return nullptr;
  }

  void ensure_headers_materialized() const {
    if (!lazy_quotes_.empty()) materialize_lazy_headers();
  }
  void materialize_lazy_headers() const;

  Header& allocate_slot() const {
    if (slots_.data() + count_ == std::to_address(slots_.end())) [[unlikely]] {
      grow_slots();
    }
    return slots_[count_++];
  }
  void grow_slots() const;

  const char* line_ = nullptr;
  mutable std::span<const uint32_t> lazy_quotes_;  // the lazy headers, which come first
  // Never shrinks, so that adding a header does not have to initialize a slot first.
  mutable std::vector<Header> slots_;
  mutable size_t count_ = 0;
};

}  // namespace runnel
