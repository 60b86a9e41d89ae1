// A PCRE2 pattern, JIT-compiled where the system allows it. The subject may contain any bytes.
//
// An ASCII pattern matches bytes. A pattern that has non-ASCII UTF-8 or a Unicode escape such as
// \p{Han}, or that starts with (*UTF) or (*UCP), matches characters, and each byte of the subject
// that is not valid UTF-8 then matches as U+FFFD. Without (?m), `$` matches only at the very end.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace runnel {

class Regex {
 public:
  // `limit_exceeded` is any PCRE2 match error, typically the limit on backtracking, or a search
  // that has taken half a second of CPU time. Calls that continue in one subject share that time.
  enum class Result { match, no_match, limit_exceeded };

  struct Options {
    bool ignores_case;
    bool is_literal;
    bool matches_entire_subject;
  };

  // Throws UsageError if `pattern` does not compile.
  explicit Regex(std::string_view pattern, Options options = {});
  Regex(Regex&& other) noexcept;
  Regex& operator=(Regex&& other) noexcept;
  ~Regex();

  // Pass a nonzero `start_offset` only to continue in the `subject` of the previous call.
  Result find_match(std::string_view subject, size_t start_offset = 0);

  size_t get_group_count() const;
  std::vector<std::pair<std::string, size_t>> get_named_groups() const;  // (name, group number)

  // Returns group `number` of the latest match, or an empty string if it is unset. Group 0 is the
  // whole match.
  std::string_view get_group(size_t number) const {
    const size_t begin = offsets_[2 * number];
    const size_t end = offsets_[2 * number + 1];
    return begin < end ? std::string_view(subject_ + begin, end - begin) : std::string_view();
  }
  bool is_group_set(size_t number) const { return offsets_[2 * number] != SIZE_MAX; }
  size_t get_match_begin() const { return offsets_[0]; }
  size_t get_match_end() const { return offsets_[1]; }

 private:
  struct Compiled;
  std::unique_ptr<Compiled> compiled_;
  size_t* offsets_ = nullptr;
  const char* subject_ = nullptr;
};

}  // namespace runnel
