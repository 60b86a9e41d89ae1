// Turns a body into the row that --format text stores. Readers split rows at LF and CR, so a body
// that contains either would become several rows.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace runnel {
class JsonValidator;
}

namespace runnel::hdfs_bucket {

class TextRowEncoder {
 public:
  TextRowEncoder();
  ~TextRowEncoder();

  // Returns JSON without its line ends, and any other text unchanged. Returns nullopt for binary
  // data with a line end. The result is valid until the next call, and no longer than `body`.
  std::optional<std::string_view> encode_row(std::string_view body) {
    if (body.find('\n') == std::string_view::npos && body.find('\r') == std::string_view::npos)
      return body;
    return encode_multiline_body(body);
  }

 private:
  std::optional<std::string_view> encode_multiline_body(std::string_view body);

  std::unique_ptr<JsonValidator> json_validator_;  // its header is slow to compile
  std::string minified_json_;
};

}  // namespace runnel::hdfs_bucket
