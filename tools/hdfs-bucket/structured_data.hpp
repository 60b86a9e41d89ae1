// A text row has no headers, but the structured data of a syslog message is part of its content,
// so it is written before the body.
#pragma once

#include <string_view>

#include "common/base/text.hpp"
#include "common/net/syslog_priority.hpp"
#include "common/record/record.hpp"

namespace runnel::hdfs_bucket {

// logger(1) and syslog-ng add these elements to every message, which may be a row of JSON or CSV.
inline bool has_only_transport_elements(std::string_view structured_data) {
  while (structured_data.starts_with("[timeQuality ") ||
         structured_data.starts_with("[meta sequenceId=")) {
    const size_t end = structured_data.find(']');
    if (end == std::string_view::npos) return false;
    structured_data.remove_prefix(end + 1);
  }
  return structured_data.empty();
}

// Returns the text to write before the body of `record`, or "" if there is none.
inline std::string_view get_row_structured_data(const Record& record) {
  const std::string_view structured_data = record.find_header(header::structured_data).value_or("");
  if (!structured_data.starts_with('[') || has_only_transport_elements(structured_data)) return {};
  // A raw line, or a message with no text, has it in the body. A filter may have redacted values
  // there, so only the first element's id is compared.
  const std::string_view body = record.get_body();
  const std::string_view first_id =
      structured_data.substr(0, structured_data.find_first_of(" ]") + 1);
  const bool is_in_body = starts_with_priority(body) ? body.find(first_id) != std::string_view::npos
                                                     : body.starts_with(first_id);
  return is_in_body ? std::string_view() : structured_data;
}

}  // namespace runnel::hdfs_bucket
