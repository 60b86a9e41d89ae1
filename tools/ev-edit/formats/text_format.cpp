#include "tools/ev-edit/formats/text_format.hpp"

namespace runnel::ev_edit {
namespace {

class ParseEdit : public Edit {
 public:
  ParseEdit(EditTarget subject, std::unique_ptr<TextFormat> format)
      : subject_(std::move(subject)), format_(std::move(format)) {}

  bool apply_edit(Record& record) override {
    const auto text = subject_.read_value(record);
    if (!text || (!subject_.header && record.is_tombstone())) return true;
    json_.clear();
    ObjectWriter object(json_);
    const std::string_view error = is_utf8(*text)
                                       ? format_->parse_line(*text, object)
                                       : "the text is not UTF-8; give the source --charset";
    if (error.empty()) {
      object.finish_object();
      subject_.write_value(record, json_.get_view());
    } else {
      mark_record(record, error);
    }
    return true;
  }

 private:
  EditTarget subject_;
  std::unique_ptr<TextFormat> format_;
  Buffer json_;
};

std::unique_ptr<TextFormat> make_text_format(std::string_view format) {
  const std::string name = to_lower_case(format);
  if (name == "combined") return make_combined_format();
  if (name == "logfmt") return make_logfmt_format();
  if (name == "cef") return make_cef_format();
  if (format.find('$') != std::string_view::npos) return make_nginx_format(format);
  throw UsageError(
      "'{}' is not combined, logfmt, cef, or a log_format of nginx with variables like $status; "
      "put such a format in single quotes",
      format);
}

}  // namespace

EditPtr make_parse_edit(EditTarget subject, std::string_view format) {
  return std::make_unique<ParseEdit>(std::move(subject), make_text_format(format));
}

}  // namespace runnel::ev_edit
