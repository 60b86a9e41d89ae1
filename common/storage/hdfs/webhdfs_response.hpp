// Reads the JSON body of a WebHDFS response.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "common/json/parser.hpp"
#include "common/net/http_client.hpp"

namespace runnel {

// Returns the value at the JSON pointer `pointer`, or nullopt if there is none of type T.
template <class T>
std::optional<T> get_json_value(const HttpResponse& response, std::string_view pointer) {
  json::Parser parser;
  std::conditional_t<std::is_same_v<T, std::string>, std::string_view, T> value{};
  if (parser.parse_document(response.body).at_pointer(pointer).get(value) != simdjson::SUCCESS) {
    return std::nullopt;
  }
  return T(value);
}

// Returns the class name of the response's RemoteException, or an empty string.
std::string get_exception_name(const HttpResponse& response);

// Returns the first line of the RemoteException's message, with each token replaced by "[hidden]".
std::string get_redacted_message(const HttpResponse& response);

}  // namespace runnel
