// Converts lines to UTF-8 with iconv. The input is split first and each line is converted
// separately, so that an invalid line affects no other. The charset must therefore be UTF-16, or
// encode LF as ASCII does.
#pragma once

#include <iconv.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/buffer.hpp"
#include "common/base/result.hpp"
#include "common/base/unique_handle.hpp"
#include "common/cli/command.hpp"
#include "common/stream/line_splitter.hpp"
#include "common/stream/mark.hpp"

namespace runnel {

class CharsetConverter {
 public:
  // Throws UsageError if `name` is not a supported charset. An empty `name` disables conversion.
  // UTF-16 requires a caller that splits its input by get_encoding().
  explicit CharsetConverter(const std::string& name, bool allows_utf16 = false);

  static Flag get_flag() {
    return {"--charset", "NAME", "Convert plain lines from this charset to UTF-8"};
  }

  bool is_enabled() const { return converter_ != nullptr; }
  LineFormat::Encoding get_encoding() const { return encoding_; }
  // Each input may have its own byte order; see LineFormat::adapt_to_input().
  void set_encoding(LineFormat::Encoding encoding);

  // Returns `line` in UTF-8, valid until the next call, or else unchanged and with a mark. Requires
  // is_enabled().
  TextResult convert_line(std::string_view line);

  // Sets the body of `record` to `line`, valid until the next call. A fragment is marked with
  // `fragment_reason` and is not converted, because it may start or end inside a character.
  void set_body(Record& record, const Line& line, std::string_view fragment_reason) {
    record.set_body(line.text);
    if (line.is_fragment) [[unlikely]] {
      mark_record(record, fragment_reason);
    } else if (converter_) {
      convert_body(record);
    }
  }

 private:
  void open_converter(const std::string& name);
  std::optional<std::string_view> run_iconv(std::string_view line);
  void convert_body(Record& record);

  UniqueHandle<void, ::iconv_close> converter_;
  LineFormat::Encoding encoding_ = LineFormat::Encoding::bytes;
  // What iconv returns for an ASCII byte, where other software keeps that byte.
  std::vector<std::pair<std::string, char>> ascii_substitutes_;
  std::string invalid_line_reason_;
  Buffer converted_;
};

}  // namespace runnel
