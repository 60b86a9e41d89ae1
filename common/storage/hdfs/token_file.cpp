#include "common/storage/hdfs/token_file.hpp"

#include <absl/strings/escaping.h>

#include <algorithm>

#include "common/base/error.hpp"
#include "common/format/hadoop/writable_reader.hpp"
#include "common/json/parser.hpp"

namespace runnel {
namespace {

std::string encode_url_safe_base64(std::string_view bytes) {
  return absl::WebSafeBase64Escape({bytes.data(), bytes.size()});
}

// `credentials` is a serialized org.apache.hadoop.security.Credentials. Returns an empty string if
// it is malformed or has no HDFS token.
std::string select_hdfs_token(std::string_view credentials, std::string_view cluster) {
  WritableReader reader(credentials);
  std::string_view selected;
  for (uint64_t count = reader.read_varint(); count > 0 && reader.is_valid(); --count) {
    reader.read_text();  // the alias
    const char* const token_begin = reader.get_position();
    reader.read_text();  // the identifier
    reader.read_text();  // the password
    const bool is_for_hdfs = reader.read_text().find("HDFS") != std::string_view::npos;
    const bool is_for_cluster = reader.read_text().find(cluster) != std::string_view::npos;
    if (is_for_hdfs && (selected.empty() || is_for_cluster)) {
      selected = {token_begin, reader.get_position()};
    }
  }
  return reader.is_valid() && !selected.empty() ? encode_url_safe_base64(selected) : "";
}

}  // namespace

std::string parse_token_file(std::string_view contents, std::string_view cluster,
                             std::string_view file_name) {
  std::string token(trim_whitespace(strip_bom(contents)));
  if (consume_prefix(contents, {"HDTS\0", 5})) {
    token = select_hdfs_token(contents, cluster);
  } else if (contents.starts_with("HDTS\1")) {
    throw FatalError(
        "cannot parse the token file {}: the protobuf format is not supported; convert it with "
        "hadoop dtutil append -format java",
        file_name);
  } else if (token.starts_with('{')) {
    json::Parser parser;
    std::string_view text;
    const auto error = parser.parse_document(token).at_pointer("/Token/urlString").get(text);
    token = error == simdjson::SUCCESS ? text : "";
  }

  if (token.empty() || !std::ranges::all_of(token, is_token_character)) {
    throw FatalError("{} contains no delegation token for HDFS; create one with hdfs fetchdt",
                     file_name);
  }
  return token;
}

}  // namespace runnel
