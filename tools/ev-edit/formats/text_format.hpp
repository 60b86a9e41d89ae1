// The formats of --parse. Each converts one line to a JSON object. All its text is in the result,
// or else the conversion fails.
#pragma once

#include <memory>
#include <string_view>

#include "tools/ev-edit/edit.hpp"
#include "tools/ev-edit/formats/object_writer.hpp"

namespace runnel::ev_edit {

class TextFormat {
 public:
  virtual ~TextFormat() = default;

  // `line` is UTF-8. Returns why it does not have this format, or "".
  virtual std::string_view parse_line(std::string_view line, ObjectWriter& object) = 0;
};

std::unique_ptr<TextFormat> make_combined_format();
// Throws UsageError if `log_format` is not a usable format of nginx.
std::unique_ptr<TextFormat> make_nginx_format(std::string_view log_format);
std::unique_ptr<TextFormat> make_logfmt_format();
std::unique_ptr<TextFormat> make_cef_format();

// `format` is the value of --parse. Throws UsageError if it is invalid.
EditPtr make_parse_edit(EditTarget subject, std::string_view format);

}  // namespace runnel::ev_edit
