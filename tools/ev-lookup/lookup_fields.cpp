#include "tools/ev-lookup/lookup_fields.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace runnel::ev_lookup {
namespace {

constexpr uint32_t absent_size = UINT32_MAX;
constexpr size_t max_values_size = 64 * kibibyte;

}  // namespace

LookupFields::LookupFields(const std::vector<std::string>& assignments) : command_{"GET", ""} {
  for (const std::string_view assignment : assignments) {
    const size_t equals = assignment.find('=');
    const std::string_view name = header_names_.emplace_back(assignment.substr(0, equals));
    if (name.empty() || name.starts_with('@') || !is_utf8(name))
      throw UsageError("--set: '{}' is not a header name", name);
    if (equals != std::string_view::npos) {
      command_.front() = "HMGET";
      command_.push_back(assignment.substr(equals + 1));
    } else if (assignments.size() > 1) {
      throw UsageError(
          "--set: a string sets one header; for the fields of a hash, write each as HEADER=FIELD");
    }
  }
}

std::span<const std::string_view> LookupFields::build_command(std::string_view key) {
  command_[1] = key;
  return command_;
}

LookupResult LookupFields::parse_reply(const redisReply& reply) const {
  if (reply.type == REDIS_REPLY_ERROR) {
    if (!std::string_view(reply.str, reply.len).starts_with("WRONGTYPE"))
      return {{}, "the Redis user may not read the key"};
    return {{},
            command_.size() > 2 ? "the key is not a hash; for a string, use --set HEADER"
                                : "the key is not a string; for a hash, use --set HEADER=FIELD"};
  }
  LookupResult result;
  bool has_value = false;
  for (size_t index = 0; index < header_names_.size(); ++index) {
    const redisReply& value =
        reply.type == REDIS_REPLY_ARRAY && index < reply.elements ? *reply.element[index] : reply;
    const bool is_present = value.type == REDIS_REPLY_STRING;
    if (is_present && result.values.size() + value.len > max_values_size)
      return {{}, "the value in Redis is longer than 64K"};
    const uint32_t size = is_present ? static_cast<uint32_t>(value.len) : absent_size;
    result.values.append(reinterpret_cast<const char*>(&size), sizeof size);
    if (is_present) result.values.append(value.str, value.len);
    has_value |= is_present;
  }
  if (!has_value) result.values.clear();
  return result;
}

void LookupFields::set_headers(std::string_view values, Record& record) const {
  for (auto name = header_names_.begin(); !values.empty(); ++name) {
    uint32_t size = 0;
    std::memcpy(&size, values.data(), sizeof size);
    values.remove_prefix(sizeof size);
    if (size == absent_size) continue;
    // Replacing a header is slower, because it parses all of them.
    record.find_header(*name) ? record.set_header(*name, values.substr(0, size))
                              : record.add_header(*name, values.substr(0, size));
    values.remove_prefix(size);
  }
}

}  // namespace runnel::ev_lookup
