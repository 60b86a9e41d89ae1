// Access logs. A log_format is compiled to a regular expression with one group for each variable,
// because a client can put the format's own separators in some values.
#include <array>

#include "common/base/escapes.hpp"
#include "common/regex/regex.hpp"
#include "common/time/calendar.hpp"
#include "tools/ev-edit/formats/text_format.hpp"

namespace runnel::ev_edit {
namespace {

enum class VariableType { text, number, local_time, request, extra };

struct Variable {
  std::string key;
  VariableType type;
};

constexpr auto number_variables = std::to_array<std::string_view>(
    {"body_bytes_sent", "bytes_sent", "bytes_received", "connection", "connection_requests",
     "connection_time", "gzip_ratio", "msec", "pid", "remote_port", "request_length",
     "request_time", "server_port", "session_time", "status"});

struct VariablePattern {
  std::string_view name;
  std::string_view pattern;
};

// The text variables that cannot have a space.
constexpr auto variable_patterns =
    std::to_array<VariablePattern>({{"host", R"([^\s/]*(?![\w.-]))"},
                                    {"server_name", R"([^\s/]*(?![\w.-]))"},
                                    {"scheme", "[a-z-]*+"},
                                    {"is_args", R"(\??+)"},
                                    {"remote_addr", R"(\S+?)"},
                                    {"server_addr", R"(\S+?)"},
                                    {"time_iso8601", R"(\S{20,25}?)"},
                                    {"request_id", R"([\w-]*+)"},
                                    {"request_method", "[A-Z_-]*+"},
                                    {"request_uri", R"(\S*?)"},
                                    {"args", R"(\S*?)"},
                                    {"query_string", R"(\S*?)"},
                                    {"server_protocol", R"(\S*?)"},
                                    {"ssl_protocol", R"(\S*?)"},
                                    {"ssl_cipher", R"(\S*?)"}});

VariableType get_variable_type(std::string_view name) {
  if (name == "time_local") return VariableType::local_time;
  if (name == "request") return VariableType::request;
  return std::ranges::count(number_variables, name) > 0 ? VariableType::number : VariableType::text;
}

// `following_text` is the part of the format after the variable.
std::string get_variable_pattern(std::string_view name, std::string_view following_text) {
  const VariableType type = get_variable_type(name);
  if (type == VariableType::number) return R"(\d++(?:\.\d++)?|-|)";
  if (type == VariableType::local_time) {
    std::string months;
    for (const std::string_view month : month_names)
      months += fmt::format("|{}", month.substr(0, 3));
    return fmt::format(R"(\d\d/(?:{})/\d{{4}}:\d\d:\d\d:\d\d [-+]\d{{4}})", months.substr(1));
  }
  // nginx escapes the quotes in a value, except with escape=none.
  if (following_text.starts_with('"')) return R"([^"\\]*+(?:\\.[^"\\]*+)*+)";
  if (const auto known = std::ranges::find(variable_patterns, name, &VariablePattern::name);
      known != variable_patterns.end())
    return std::string(known->pattern);
  if (following_text.starts_with('$')) {
    if (name == "uri") return R"([^?\s]*+)";
    throw UsageError("cannot tell where ${} ends, because another variable follows it directly",
                     name);
  }
  if (name == "request") return R"(\S+ \S+ HTTP/[\d.]+|.*?)";
  // These are lists, with one value for each attempt or proxy.
  if ((name.starts_with("upstream_") || name.ends_with("x_forwarded_for")) &&
      following_text.starts_with(' '))
    return R"(\S*?(?:(?:,| :) \S+?)+|.*?)";
  return ".*?";
}

std::string_view take_variable_name(std::string_view& remaining) {
  const bool has_braces = consume_prefix(remaining, "{");
  const std::string_view name = take_prefix_while(
      remaining, SIZE_MAX, [](char c) { return is_letter(c) || is_digit(c) || c == '_'; });
  if (name.empty() || (has_braces && !consume_prefix(remaining, "}")))
    throw UsageError(
        "a '$' in the format is not followed by a variable, like $status or ${{status}}");
  return name;
}

class NginxFormat : public TextFormat {
 public:
  NginxFormat(std::string_view pattern, std::vector<Variable> variables, std::string_view error)
      : regex_(fmt::format(R"((?s)\A{}\z)", pattern)),
        variables_(std::move(variables)),
        mismatch_error_(error) {}

  std::string_view parse_line(std::string_view line, ObjectWriter& object) override {
    const Regex::Result result = regex_.find_match(line);
    if (result != Regex::Result::match)
      return result == Regex::Result::no_match ? mismatch_error_ : match_limit_error;
    for (size_t index = 0; index < variables_.size(); ++index)
      add_variable(variables_[index], regex_.get_group(index + 1), object);
    return {};
  }

 private:
  void add_variable(const Variable& variable, std::string_view text, ObjectWriter& object) {
    switch (variable.type) {
      case VariableType::text:
        return add_text(variable.key, text, object);
      case VariableType::number:
        while (text.size() > 1 && text[0] == '0' && is_digit(text[1])) text.remove_prefix(1);
        return object.add_json(variable.key, text.empty() || text == "-" ? "null" : text);
      case VariableType::local_time:
        return add_local_time(variable.key, text, object);
      case VariableType::request:
        return add_request(text, object);
      case VariableType::extra:
        if (!text.empty()) object.add_string(variable.key, text);
    }
  }

  void add_text(std::string_view key, std::string_view text, ObjectWriter& object) {
    if (text == "-") return object.add_json(key, "null");
    object.add_decoded_string(key, decode_escapes(text, '\\', decode_backslash_escape, decoded_),
                              text);
  }

  // Converts 15/Jun/2026:08:00:00 +0800 to ISO 8601.
  static void add_local_time(std::string_view key, std::string_view text, ObjectWriter& object) {
    const auto has_month = [&](std::string_view name) {
      return name.starts_with(text.substr(3, 3));
    };
    const auto month = std::ranges::find_if(month_names, has_month) - month_names.begin() + 1;
    const std::array month_digits{static_cast<char>('0' + month / 10),
                                  static_cast<char>('0' + month % 10)};
    Buffer& json = object.add_key(key);
    for (const std::string_view part :
         std::initializer_list<std::string_view>{"\"",
                                                 text.substr(7, 4),
                                                 "-",
                                                 {month_digits.data(), 2},
                                                 "-",
                                                 text.substr(0, 2),
                                                 "T",
                                                 text.substr(12, 8),
                                                 text.substr(21, 3),
                                                 ":",
                                                 text.substr(24),
                                                 "\""})
      json.append_bytes(part);
  }

  // A request that is not HTTP is kept whole, as the path.
  void add_request(std::string_view text, ObjectWriter& object) {
    std::string_view path = text;
    std::string_view method =
        take_prefix_while(path, SIZE_MAX, [](char c) { return is_letter(c) || c == '-'; });
    std::string_view protocol = "-";
    if (method.empty() || !consume_prefix(path, " ")) {
      method = "-";
      path = text;
    } else if (const size_t space = path.rfind(" HTTP/"); space != std::string_view::npos) {
      protocol = path.substr(space + 1);
      path = path.substr(0, space);
    }
    add_text("method", method, object);
    add_text("path", path, object);
    add_text("protocol", protocol, object);
  }

  Regex regex_;
  std::vector<Variable> variables_;
  std::string_view mismatch_error_;
  Buffer decoded_;
};

// Returns the format in `text`, which may be a whole directive or its quoted parts.
std::string unquote_log_format(std::string_view text) {
  Regex directive(
      R"re((?s)\A\s*(?:log_format\s+\S+\s+(?:escape=\w+\s+)?)?((?:'[^']*'\s*)+);?\s*\z)re");
  if (directive.find_match(text) != Regex::Result::match) {
    if (!trim_whitespace(text).starts_with("log_format ")) return std::string(text);
    throw UsageError(
        "give the text of the log_format, or the directive with its text in single quotes");
  }
  std::string format;
  const std::vector<std::string_view> parts = split_text(directive.get_group(1), '\'');
  for (size_t index = 1; index < parts.size(); index += 2) format += parts[index];
  return format;
}

// Returns the pattern for `log_format`, and appends its variables.
std::string compile_log_format(std::string_view remaining, std::vector<Variable>& variables) {
  std::string pattern;
  while (!remaining.empty()) {
    if (consume_prefix(remaining, "$")) {
      const std::string_view name = take_variable_name(remaining);
      variables.push_back({std::string(name), get_variable_type(name)});
      pattern += fmt::format("({})", get_variable_pattern(name, remaining));
    } else {
      const DecodedEscape escape =
          remaining.front() == '\\' ? decode_backslash_escape(remaining) : DecodedEscape();
      for (const char byte : escape.source_size > 0 ? escape.get_text() : remaining.substr(0, 1))
        pattern += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
      remaining.remove_prefix(std::max<size_t>(escape.source_size, 1));
    }
  }
  return pattern;
}

}  // namespace

std::unique_ptr<TextFormat> make_combined_format() {
  std::vector<Variable> variables;
  const std::string pattern = compile_log_format(
      R"($remote_addr - $user [$time_local] "$request" $status $bytes_sent "$referer" "$agent")",
      variables);
  variables[0].key = "client";
  variables[2].key = "time";
  variables[5].key = "bytes";
  variables.push_back({"extra", VariableType::extra});
  return std::make_unique<NginxFormat>(pattern + "(?: (.*))?", std::move(variables),
                                       "the text is not a line of a combined access log");
}

std::unique_ptr<TextFormat> make_nginx_format(std::string_view log_format) {
  std::vector<Variable> variables;
  const std::string pattern = compile_log_format(unquote_log_format(log_format), variables);
  return std::make_unique<NginxFormat>(pattern, std::move(variables),
                                       "the text does not match the log_format");
}

}  // namespace runnel::ev_edit
