#include "tools/ev-edit/parameter_edits.hpp"

#include "common/base/escapes.hpp"
#include "common/json/string_size.hpp"

namespace runnel::ev_edit {
namespace {

// In a line of an access log, the first quoted text is the request. A later one may
// be the referer, whose parameters are those of another request.
std::string_view find_query(std::string_view text) {
  if (const size_t space = text.find(" \""); space < text.find('?')) {
    text.remove_prefix(space + 1);
    text = text.substr(1, std::max<size_t>(measure_json_string(text), 2) - 2);
  }
  if (const size_t question_mark = text.find('?'); question_mark != std::string_view::npos)
    text.remove_prefix(question_mark + 1);
  return text.substr(0, text.find_first_of("# "));
}

class ParameterEdit : public Edit {
 public:
  ParameterEdit(ParameterKind kind, EditTarget subject, std::string header, std::string name)
      : is_query_(kind == ParameterKind::query),
        subject_(std::move(subject)),
        target_{std::move(header)},
        name_(std::move(name)) {}

  bool apply_edit(Record& record) override {
    std::string_view remaining = subject_.read_value(record).value_or("");
    if (is_query_) remaining = find_query(remaining);
    if (!is_query_ && !consume_prefix(remaining, "Cookie:")) consume_prefix(remaining, "cookie:");
    while (!remaining.empty()) {
      const std::string_view pair = remaining.substr(0, remaining.find(is_query_ ? '&' : ';'));
      remaining.remove_prefix(std::min(pair.size() + 1, remaining.size()));
      const size_t equals = std::min(pair.find('='), pair.size());
      if (decode_text(pair.substr(0, equals)) != name_) continue;
      target_.write_value(record, decode_text(pair.substr(std::min(equals + 1, pair.size()))));
      return true;
    }
    return false;
  }

 private:
  std::string_view decode_text(std::string_view text) {
    text = trim_whitespace(text);
    if (is_query_) {
      const auto decode_plus = [](std::string_view) { return DecodedEscape{1, 1, {' '}}; };
      text = decode_escapes(text, '+', decode_plus, spaced_text_);
    } else if (text.size() >= 2 && text.starts_with('"') && text.ends_with('"')) {
      text = text.substr(1, text.size() - 2);
    }
    return decode_escapes(text, '%', decode_percent_escape, decoded_text_);
  }

  bool is_query_;
  EditTarget subject_;
  EditTarget target_;
  std::string name_;
  Buffer spaced_text_;
  Buffer decoded_text_;
};

}  // namespace

EditPtr make_parameter_edit(ParameterKind kind, EditTarget subject, std::string header,
                            std::string name) {
  if (name.empty()) throw UsageError("the name after '=' is empty");
  return std::make_unique<ParameterEdit>(kind, std::move(subject), std::move(header),
                                         std::move(name));
}

}  // namespace runnel::ev_edit
