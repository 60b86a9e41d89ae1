// What --set asks for: the command that fetches it, and the headers that it sets.
//
// The values of a reply are stored as one string, in which each has a 32-bit size before it.
#pragma once

#include <hiredis/hiredis.h>

#include <string>
#include <vector>

#include "common/record/record.hpp"
#include "tools/ev-lookup/lookup_queue.hpp"

namespace runnel::ev_lookup {

class LookupFields {
 public:
  // Each assignment is HEADER or HEADER=FIELD. Throws UsageError if they are invalid.
  explicit LookupFields(const std::vector<std::string>& assignments);

  // The result is valid until the next call. `key` is one argument, so it cannot become a command.
  std::span<const std::string_view> build_command(std::string_view key);
  LookupResult parse_reply(const redisReply& reply) const;
  void set_headers(std::string_view values, Record& record) const;

 private:
  std::vector<std::string_view> header_names_;
  std::vector<std::string_view> command_;
};

}  // namespace runnel::ev_lookup
