// The result of a lookup in a record: a value, or the reason that there is none.
#pragma once

#include <cstdint>
#include <string_view>

namespace runnel {

template <class T>
struct Result {
  T value{};
  std::string_view error;  // empty on success; the text must outlive the record

  static Result make_error(std::string_view reason) { return {.error = reason}; }
  // A faster copy. The implicit one reads `error` with one wide load, which stalls store forwarding
  // if `error` has just been written.
  Result copy_result() const { return error.empty() ? Result{value} : *this; }
  explicit operator bool() const { return error.empty(); }
};

using TextResult = Result<std::string_view>;
using TimeResult = Result<int64_t>;  // epoch milliseconds

}  // namespace runnel
