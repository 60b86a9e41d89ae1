#include "common/regex/regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>

#include "common/base/error.hpp"
#include "common/base/library_version.hpp"
#include "common/base/text.hpp"
#include "common/base/unique_handle.hpp"
#include "common/base/units.hpp"
#include "common/regex/match_timer.hpp"
#include "common/regex/sanitized_utf8.hpp"

namespace runnel {
namespace {

const LibraryVersion pcre2_library("PCRE2", []() -> std::string {
  std::array<char, 64> text{};
  ::pcre2_config(PCRE2_CONFIG_VERSION, text.data());
  return text.data();
});

}  // namespace

namespace {

// PCRE2's default JIT stack of 32K overflows after a few thousand repetitions of a group. Only the
// part of this maximum that is used consumes memory.
constexpr size_t max_jit_stack_size = 64 * mebibyte;

// The interpreter keeps its backtracking state on the heap, where PCRE2's default limit is 20G.
constexpr size_t max_interpreter_heap_size = 64 * mebibyte;

// Returns whether `pattern` has an escape that is meaningful only for characters: a Unicode
// property, a grapheme cluster, or a code point that is not a byte.
bool has_unicode_escape(std::string_view pattern) {
  while (!pattern.empty()) {
    if (consume_prefix(pattern, "\\Q")) {
      pattern.remove_prefix(std::min(pattern.find("\\E"), pattern.size()));
    } else if (consume_prefix(pattern, "\\x{")) {
      if (parse_integer<uint32_t>(pattern.substr(0, pattern.find('}')), 16) > 0xFFU) return true;
    } else if (pattern.starts_with("\\p") || pattern.starts_with("\\P") ||
               pattern.starts_with("\\X") || pattern.starts_with("\\N{U+")) {
      return true;
    } else if (!consume_prefix(pattern, "\\\\")) {
      pattern.remove_prefix(1);
    }
  }
  return false;
}

// Returns whether the options at the start of `pattern`, like (*CRLF)(*UTF), select Unicode.
bool has_unicode_option(std::string_view pattern) {
  while (consume_prefix(pattern, "(*")) {
    if (pattern.starts_with("UTF)") || pattern.starts_with("UCP)")) return true;
    pattern.remove_prefix(pattern.find(')') + 1);
  }
  return false;
}

bool needs_utf_mode(std::string_view pattern, Regex::Options options) {
  if (!is_utf8(pattern)) return false;
  return !std::ranges::all_of(pattern, is_ascii) ||
         (!options.is_literal && (has_unicode_option(pattern) || has_unicode_escape(pattern)));
}

uint32_t get_compile_flags(std::string_view pattern, Regex::Options options) {
  return (options.ignores_case ? PCRE2_CASELESS : 0) |
         (options.is_literal ? PCRE2_LITERAL : PCRE2_DOLLAR_ENDONLY) |
         (options.matches_entire_subject ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0) |
         (needs_utf_mode(pattern, options) ? PCRE2_UTF | PCRE2_MATCH_INVALID_UTF : 0);
}

// Returns a context with the two memory limits. A thread runs one search at a time, so all its
// patterns share one JIT stack.
pcre2_match_context* get_match_context() {
  thread_local const UniqueHandle<pcre2_jit_stack, ::pcre2_jit_stack_free> stack(
      ::pcre2_jit_stack_create(32 * kibibyte, max_jit_stack_size, nullptr));
  thread_local const UniqueHandle<pcre2_match_context, ::pcre2_match_context_free> context(
      ::pcre2_match_context_create(nullptr));
  if (!context) throw std::bad_alloc();
  ::pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
  ::pcre2_set_heap_limit(context.get(), max_interpreter_heap_size / kibibyte);
  return context.get();
}

}  // namespace

struct Regex::Compiled {
  UniqueHandle<pcre2_code, ::pcre2_code_free> code;
  UniqueHandle<pcre2_match_data, ::pcre2_match_data_free> match;
  bool can_skip_checks = false;
  bool has_machine_code = false;
  bool is_utf_mode = false;
  size_t min_match_size = 0;
  SanitizedUtf8 sanitized;  // of the latest subject

  uint32_t get_pattern_info(uint32_t info_type) const {
    uint32_t value = 0;
    ::pcre2_pattern_info(code.get(), info_type, &value);
    return value;
  }
};

Regex::Regex(std::string_view pattern, Options options) : compiled_(std::make_unique<Compiled>()) {
  int error = 0;
  size_t offset = 0;
  compiled_->code.reset(::pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()),
                                        pattern.size(), get_compile_flags(pattern, options), &error,
                                        &offset, nullptr));
  pcre2_code* code = compiled_->code.get();
  if (code == nullptr) {
    std::array<char, 256> text{};
    ::pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR*>(text.data()), text.size());
    throw UsageError("bad regular expression '{}': {} at offset {}", pattern, text.data(), offset);
  }
  compiled_->match.reset(::pcre2_match_data_create_from_pattern(code, nullptr));
  if (!compiled_->match) throw std::bad_alloc();
  offsets_ = ::pcre2_get_ovector_pointer(compiled_->match.get());

  size_t machine_code_size = 0;
  ::pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
  ::pcre2_pattern_info(code, PCRE2_INFO_JITSIZE, &machine_code_size);
  // pcre2_jit_match() does not check that `start_offset` is at a character boundary, which a UTF
  // pattern needs unless it has PCRE2_MATCH_INVALID_UTF.
  const uint32_t utf =
      compiled_->get_pattern_info(PCRE2_INFO_ALLOPTIONS) & (PCRE2_UTF | PCRE2_MATCH_INVALID_UTF);
  compiled_->can_skip_checks = machine_code_size > 0 && utf != PCRE2_UTF;
  compiled_->has_machine_code = machine_code_size > 0;
  compiled_->is_utf_mode = utf != 0;
  compiled_->min_match_size = compiled_->get_pattern_info(PCRE2_INFO_MINLENGTH);
}

Regex::Regex(Regex&& other) noexcept = default;
Regex& Regex::operator=(Regex&& other) noexcept = default;
Regex::~Regex() = default;

Regex::Result Regex::find_match(std::string_view subject, size_t start_offset) {
  if (subject.size() - start_offset < compiled_->min_match_size) return Result::no_match;
  subject_ = subject.empty() ? "" : subject.data();
  SanitizedUtf8& sanitized = compiled_->sanitized;
  if (compiled_->is_utf_mode && start_offset == 0) sanitized.assign_text(subject);
  std::string_view searched_text(subject_, subject.size());
  if (sanitized.has_replacements()) {
    searched_text = sanitized.get_text();
    start_offset = sanitized.to_sanitized_offset(start_offset);
  }
  const auto match_function = compiled_->can_skip_checks ? ::pcre2_jit_match : ::pcre2_match;
  MatchTimer& timer = MatchTimer::get_instance();
  if (start_offset == 0) timer.reset_budget();
  const auto match_subject = [&](pcre2_match_context* context) {
    const auto search = [&] {
      return match_function(compiled_->code.get(),
                            reinterpret_cast<PCRE2_SPTR>(searched_text.data()),
                            searched_text.size(), start_offset, 0, compiled_->match.get(), context);
    };
    // The interpreter allocates memory, so it cannot be abandoned.
    return compiled_->has_machine_code ? timer.run_search(search).value_or(PCRE2_ERROR_MATCHLIMIT)
                                       : search();
  };
  int result = match_subject(compiled_->has_machine_code ? nullptr : get_match_context());
  if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = match_subject(get_match_context());
  for (int i = 0; sanitized.has_replacements() && i < 2 * result; ++i) {
    if (offsets_[i] != PCRE2_UNSET) offsets_[i] = sanitized.to_original_offset(offsets_[i]);
  }
  if (result >= 0) return Result::match;
  return result == PCRE2_ERROR_NOMATCH ? Result::no_match : Result::limit_exceeded;
}

size_t Regex::get_group_count() const {
  return compiled_->get_pattern_info(PCRE2_INFO_CAPTURECOUNT);
}

std::vector<std::pair<std::string, size_t>> Regex::get_named_groups() const {
  const unsigned char* entry = nullptr;  // a big-endian 16-bit group number, then the name
  ::pcre2_pattern_info(compiled_->code.get(), PCRE2_INFO_NAMETABLE, static_cast<void*>(&entry));
  std::vector<std::pair<std::string, size_t>> groups(
      compiled_->get_pattern_info(PCRE2_INFO_NAMECOUNT));
  for (auto& group : groups) {
    group = {reinterpret_cast<const char*>(entry + 2), entry[0] << 8 | entry[1]};
    entry += compiled_->get_pattern_info(PCRE2_INFO_NAMEENTRYSIZE);
  }
  return groups;
}

}  // namespace runnel
