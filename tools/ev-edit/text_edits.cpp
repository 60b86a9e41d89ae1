#include "tools/ev-edit/text_edits.hpp"

#include <numeric>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/json/field_locator.hpp"
#include "common/regex/regex.hpp"

namespace runnel::ev_edit {
namespace {

// A pattern compiled in both byte mode and UTF-8 mode. Byte mode is faster, and correct for other
// charsets, but lets `.` match part of a multi-byte character. So UTF-8 mode is used only for
// non-ASCII UTF-8 text, and never if the pattern specifies bytes (with `\x` or invalid UTF-8).
class Pattern {
 public:
  explicit Pattern(const std::string& text) : original_regex_(text) {
    if (text.find("\\x") == std::string::npos && is_utf8(text))
      utf8_regex_.emplace("(*UTF)" + text);
  }

  const Regex& get_original_regex() const { return original_regex_; }

  Regex& select_regex(std::string_view text) {
    const char all_bits =
        std::reduce(text.begin(), text.end(), char(), [](char a, char b) -> char { return a | b; });
    return !is_ascii(all_bits) && utf8_regex_ && is_utf8(text) ? *utf8_regex_ : original_regex_;
  }

 private:
  Regex original_regex_;
  std::optional<Regex> utf8_regex_;
};

class ExtractGroupsEdit : public Edit {
 public:
  ExtractGroupsEdit(EditTarget subject, const std::string& pattern)
      : subject_(std::move(subject)), pattern_(pattern) {
    for (auto& [name, number] : pattern_.get_original_regex().get_named_groups())
      groups_.emplace_back(number, EditTarget{std::move(name)});
    std::ranges::sort(groups_, {}, [](const auto& group) { return group.first; });
    if (groups_.empty())
      throw UsageError("'{}' has no named group; (?<user>\\w+) sets the header 'user'", pattern);
  }

  bool apply_edit(Record& record) override {
    const auto text = subject_.read_value(record);
    if (!text) return false;
    Regex& regex = pattern_.select_regex(*text);
    const Regex::Result result = regex.find_match(*text);
    if (result == Regex::Result::limit_exceeded) {
      if (may_remove_data()) throw RedactionError(match_limit_error);
      mark_record(record, match_limit_error);
    }
    if (result != Regex::Result::match) return false;
    for (const auto& [number, target] : groups_) {
      if (regex.is_group_set(number)) target.write_value(record, regex.get_group(number));
    }
    return true;
  }

  // A group may overwrite the header that it is a part of.
  bool may_remove_data() const override {
    return std::ranges::any_of(
        groups_, [this](const auto& group) { return group.second.header == subject_.header; });
  }

 private:
  EditTarget subject_;
  Pattern pattern_;
  std::vector<std::pair<size_t, EditTarget>> groups_;
};

class ExtractJsonEdit : public Edit {
 public:
  ExtractJsonEdit(EditTarget subject, std::string header, std::string_view path)
      : subject_(std::move(subject)),
        target_{std::move(header)},
        field_(json::parse_path("the path", path)),
        not_json_error_(subject_.header
                            ? fmt::format("the header '{}' is not JSON", *subject_.header)
                            : std::string(json::FieldLocator::not_json_reason)),
        not_utf8_error_(
            fmt::format("the field '{}' is not UTF-8; give the source --charset", path)) {}

  bool apply_edit(Record& record) override {
    using Kind = json::FieldLocator::Kind;
    const auto text = subject_.read_value(record);
    if (!text || (!subject_.header && record.is_tombstone())) return false;
    const json::FieldLocator::Value value = field_.find_value(*text);
    if (value.kind == Kind::absent || value.kind == Kind::null) return false;
    if (value.kind == Kind::not_json || value.has_masked_bytes) {
      mark_record(record, value.has_masked_bytes ? not_utf8_error_ : not_json_error_);
    } else {
      target_.write_value(record, value.text);
    }
    return true;
  }

 private:
  EditTarget subject_;
  EditTarget target_;
  json::FieldLocator field_;
  std::string not_json_error_;
  std::string not_utf8_error_;
};

// Literal text, optionally followed by a group reference.
struct ReplacementToken {
  std::string text;
  std::optional<size_t> group;
};

size_t parse_group_reference(std::string_view& remaining, const Regex& regex) {
  std::string_view name = take_digits(remaining, 9);
  if (const size_t end = remaining.find('}');
      name.empty() && remaining.starts_with('{') && end != std::string_view::npos) {
    name = remaining.substr(1, end - 1);
    remaining.remove_prefix(end + 1);
  }
  if (name.empty())
    throw UsageError(
        "invalid '$' in the replacement; use $$ for a dollar sign, and $1 or ${{name}} for a "
        "group");
  const auto number = parse_integer<size_t>(name);
  if (number && *number <= regex.get_group_count()) return *number;
  for (const auto& [group_name, group_number] : regex.get_named_groups()) {
    if (group_name == name) return group_number;
  }
  throw UsageError("the pattern has no group '{}'", name);
}

std::vector<ReplacementToken> parse_replacement(std::string_view remaining, const Regex& regex) {
  std::vector<ReplacementToken> tokens(1);
  while (!remaining.empty()) {
    if (consume_prefix(remaining, "$$")) {
      tokens.back().text += '$';
    } else if (consume_prefix(remaining, "$")) {
      tokens.back().group = parse_group_reference(remaining, regex);
      tokens.emplace_back();
    } else {
      tokens.back().text += take_prefix_while(remaining, SIZE_MAX, [](char c) { return c != '$'; });
    }
  }
  return tokens;
}

class ReplaceEdit : public Edit {
 public:
  ReplaceEdit(EditTarget subject, const std::string& pattern, std::string_view text)
      : subject_(std::move(subject)),
        pattern_(pattern),
        tokens_(parse_replacement(text, pattern_.get_original_regex())) {}

  bool apply_edit(Record& record) override {
    replace_matches(record, subject_);
    // A text file gets syslog's structured data with the body, so it must be redacted with it.
    if (!subject_.header) replace_matches(record, structured_data_);
    return true;
  }

  bool may_remove_data() const override { return true; }
  bool removes_body_matches() const override { return !subject_.header; }

 private:
  void replace_matches(Record& record, const EditTarget& subject) {
    const auto text = subject.read_value(record);
    if (!text || (!subject.header && record.is_tombstone())) return;
    Regex& regex = pattern_.select_regex(*text);
    result_.clear();
    size_t copied_size = 0;
    size_t search_offset = 0;
    while (search_offset <= text->size() && result_.size() <= subject.get_max_size()) {
      const Regex::Result match_result = regex.find_match(*text, search_offset);
      if (match_result == Regex::Result::no_match) break;
      if (match_result == Regex::Result::limit_exceeded) throw RedactionError(match_limit_error);
      result_.append_bytes(
          text->substr(copied_size, std::max(regex.get_match_begin(), copied_size) - copied_size));
      for (const ReplacementToken& token : tokens_) {
        result_.append_bytes(token.text);
        if (token.group) result_.append_bytes(regex.get_group(*token.group));
      }
      copied_size = search_offset = regex.get_match_end();
      if (!regex.get_group(0).empty()) continue;
      search_offset += search_offset < text->size()
                           ? std::max<size_t>(get_character_size(text->substr(search_offset)), 1)
                           : 1;
    }
    if (search_offset == 0) return;
    result_.append_bytes(text->substr(copied_size));
    if (result_.size() > subject.get_max_size())
      throw RedactionError(subject.describe_size_error());
    subject.write_value(record, result_.get_view());
  }

  EditTarget subject_;
  EditTarget structured_data_{std::string(header::structured_data)};
  Pattern pattern_;
  std::vector<ReplacementToken> tokens_;
  Buffer result_;
};

}  // namespace

EditPtr make_extract_groups_edit(EditTarget subject, const std::string& pattern) {
  return std::make_unique<ExtractGroupsEdit>(std::move(subject), pattern);
}

EditPtr make_extract_json_edit(EditTarget subject, std::string header, std::string_view path) {
  return std::make_unique<ExtractJsonEdit>(std::move(subject), std::move(header), path);
}

EditPtr make_replace_edit(EditTarget subject, const std::string& pattern, std::string_view text) {
  return std::make_unique<ReplaceEdit>(std::move(subject), pattern, text);
}

}  // namespace runnel::ev_edit
