// One operation of ev-edit. An operation that fails changes nothing. It throws RedactionError if it
// was to remove or hide data, and otherwise marks the record.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/record/record.hpp"
#include "common/stream/mark.hpp"

namespace runnel::ev_edit {

// Only the Editor catches it. Its text is the reason, which never quotes the record.
struct RedactionError : Error {
  explicit RedactionError(std::string_view reason)
      : Error(ExitCode::failure, std::string(reason)) {}
};

inline constexpr std::string_view match_limit_error =
    "the pattern exceeded the PCRE2 match limit on this record";

class Edit {
 public:
  virtual ~Edit() = default;

  // Returns false if the operation is a search, such as --extract or --json-unset, that found no
  // match.
  virtual bool apply_edit(Record& record) = 0;

  // Returns whether apply_edit() may throw RedactionError.
  virtual bool may_remove_data() const { return false; }
  virtual bool removes_body_matches() const { return false; }
};

using EditPtr = std::unique_ptr<Edit>;

// The part of a record that an operation reads or writes: the body or one header. write_value()
// marks the record instead of exceeding the size that the next tool accepts.
struct EditTarget {
  static constexpr size_t max_header_size = mebibyte;

  std::optional<std::string> header;  // nullopt for the body

  size_t get_max_size() const { return header ? max_header_size : max_body_size; }

  std::string describe_size_error() const {
    return fmt::format("the new {} would be longer than {}", header ? "header" : "body",
                       format_size(get_max_size()));
  }

  std::optional<std::string_view> read_value(const Record& record) const {
    return header ? record.find_header(*header) : record.get_body();
  }

  void write_value(Record& record, std::string_view bytes) const {
    if (bytes.size() > get_max_size()) {
      mark_record(record, describe_size_error());
    } else if (header) {
      record.set_header(*header, bytes);
    } else {
      record.copy_body(bytes);
    }
  }
};

}  // namespace runnel::ev_edit
