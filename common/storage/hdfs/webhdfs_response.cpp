#include "common/storage/hdfs/webhdfs_response.hpp"

#include "common/base/text.hpp"
#include "common/storage/hdfs/token_file.hpp"

namespace runnel {

std::string get_exception_name(const HttpResponse& response) {
  return get_json_value<std::string>(response, "/RemoteException/exception").value_or("");
}

std::string get_redacted_message(const HttpResponse& response) {
  // A token is a long run of URL-safe base64 that contains upper-case letters. The long names that
  // Runnel generates contain none.
  constexpr size_t min_token_size = 48;
  const std::string message =
      get_json_value<std::string>(response, "/RemoteException/message").value_or("");
  std::string_view remaining = std::string_view(message).substr(0, message.find('\n'));
  std::string redacted;
  while (!remaining.empty()) {
    std::string_view word = take_prefix_while(remaining, SIZE_MAX, is_token_character);
    if (word.empty()) word = take_prefix_while(remaining, 1, [](char) { return true; });
    redacted += word.size() >= min_token_size && to_lower_case(word) != word ? "[hidden]" : word;
  }
  return redacted;
}

}  // namespace runnel
