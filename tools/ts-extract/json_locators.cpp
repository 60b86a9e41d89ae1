#include "tools/ts-extract/json_locators.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <forward_list>
#include <utility>
#include <vector>

#include "common/json/body_parser.hpp"
#include "tools/ts-extract/time_keys.hpp"

namespace runnel::ts_extract {

namespace ondemand = simdjson::ondemand;

bool has_json_object_braces(std::string_view body) {
  body = trim_whitespace(strip_bom(body));
  return body.starts_with('{') && body.ends_with('}');
}

JsonPathLocator::JsonPathLocator(const std::string& path)
    : field_(std::make_unique<json::FieldLocator>(json::parse_path("--json", path))),
      wrong_type_error_(fmt::format("the field '{}' is not a number or a string", path)) {}

std::optional<TextResult> JsonPathLocator::find_time_text(std::string_view body) {
  using Kind = json::FieldLocator::Kind;
  const json::FieldLocator::Value value = field_->find_value(body);
  token_ = value.token;
  if (value.kind == Kind::string_or_number) return TextResult{value.text};
  if (value.kind == Kind::absent) return std::nullopt;
  return TextResult::make_error(value.kind == Kind::not_json ? json::FieldLocator::not_json_reason
                                                             : wrong_type_error_);
}

bool JsonPathLocator::may_have_zone_key() const {
  return has_zone_key_near(field_->get_document_text(), token_);
}

class DefaultKeyLocator::Impl {
 public:
  std::span<const Candidate> find_candidates(std::string_view body) {
    candidates_.clear();
    parser_.parse_body(body, [this](ondemand::value root) { return collect_candidates(root); });
    if (candidates_.size() > 1) std::ranges::sort(candidates_, {}, &Candidate::rank);
    return candidates_;
  }

  bool has_trailing_json() const { return has_trailing_json_; }

 private:
  [[gnu::flatten]] bool collect_candidates(ondemand::value& root) {
    candidates_.clear();
    has_trailing_json_ = false;
    if (!instants_.empty()) instants_.clear();
    ondemand::object object;
    if (root.get_object().get(object) != simdjson::SUCCESS) return false;
    std::string_view preceding_zone;
    bool follows_candidate = false;
    for (auto result : object) {
      ondemand::field field;
      std::string_view key;
      if (std::move(result).get(field) != simdjson::SUCCESS || !read_key(field, key))
        return !candidates_.empty();
      const size_t rank = get_time_key_rank(key);
      if (rank == no_time_key) {
        preceding_zone = is_zone_key(key) ? json::get_scalar_text(field.value()).value_or("") : "";
        if (std::exchange(follows_candidate, false) && !preceding_zone.empty())
          candidates_.back().zone = preceding_zone;
        continue;
      }
      std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.key == key; });
      std::optional<std::string_view> text;
      if (!field.value().raw_json_token().starts_with('{')) {
        text = json::get_scalar_text(field.value());
      } else if (!read_nested_time(field.value(), text)) {
        return !candidates_.empty();
      }
      follows_candidate = text && candidates_.size() < max_candidate_count;
      if (follows_candidate) candidates_.push_back({rank, key, *text, preceding_zone});
      preceding_zone = {};
    }
    has_trailing_json_ = root.current_location().error() == simdjson::SUCCESS;
    return !candidates_.empty();
  }

  // Unescapes the key only if it needs that, which is rare. Returns false if it is malformed.
  static bool read_key(ondemand::field& field, std::string_view& key) {
    const char* const begin = field.key().raw();
    const char* end = begin;
    // Lower-case letters and '_', of which most keys consist, pass the first test.
    while (*end > '\\' || (*end != '"' && *end != '\\')) ++end;
    key = {begin, end};
    return *end == '"' || field.unescaped_key().get(key) == simdjson::SUCCESS;
  }

  // Sets `text` to MongoDB's {"$date":...} or Log4j's {"epochSecond":...,"nanoOfSecond":...}.
  // Returns false if the JSON is malformed, after which the simdjson document must not be used.
  [[gnu::noinline]] bool read_nested_time(ondemand::value& value,
                                          std::optional<std::string_view>& text) {
    ondemand::object object;
    if (value.get_object().get(object) != simdjson::SUCCESS) return false;
    std::optional<std::string_view> seconds;
    std::optional<std::string_view> nanos;
    for (auto result : object) {
      ondemand::field field;
      if (std::move(result).get(field) != simdjson::SUCCESS) return false;
      if (field.key() == "$date" || field.key() == "epochSecond") {
        seconds = json::get_scalar_text(field.value());
      } else if (field.key() == "nanoOfSecond") {
        nanos = json::get_scalar_text(field.value());
      }
    }
    text = seconds;
    if (seconds && nanos)
      text = instants_.emplace_front(fmt::format("{}.{:0>9}", *seconds, *nanos));
    return true;
  }

  // Bounds the cost of a body that has a key in many letter cases.
  static constexpr size_t max_candidate_count = 2 * time_keys.size();

  json::BodyParser parser_;
  std::vector<Candidate> candidates_;
  std::forward_list<std::string> instants_;  // the text of candidates that are not in the body
  bool has_trailing_json_ = false;
};

DefaultKeyLocator::DefaultKeyLocator() : impl_(std::make_unique<Impl>()) {}
DefaultKeyLocator::~DefaultKeyLocator() = default;

std::span<const DefaultKeyLocator::Candidate> DefaultKeyLocator::find_candidates(
    std::string_view body) {
  return impl_->find_candidates(body);
}

bool DefaultKeyLocator::has_trailing_json() const { return impl_->has_trailing_json(); }

}  // namespace runnel::ts_extract
