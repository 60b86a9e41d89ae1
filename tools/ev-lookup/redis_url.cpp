#include "tools/ev-lookup/redis_url.hpp"

#include "common/base/error.hpp"
#include "common/base/escapes.hpp"

namespace runnel::ev_lookup {

RedisUrl RedisUrl::parse_url(std::string_view text) {
  RedisUrl url;
  url.uses_tls = consume_prefix(text, "rediss://");
  if (!url.uses_tls) consume_prefix(text, "redis://");
  if (const size_t at_sign = text.rfind('@'); at_sign != std::string_view::npos) {
    if (text.find(':') < at_sign)
      throw UsageError(
          "other users can see a password in the URL; use --password-file or "
          "$RUNNEL_REDIS_PASSWORD");
    Buffer decoded;
    url.user = decode_escapes(text.substr(0, at_sign), '%', decode_percent_escape, decoded);
    text.remove_prefix(at_sign + 1);
  }
  const bool is_ipv6 = consume_prefix(text, "[");
  url.host = take_prefix_while(text, SIZE_MAX, [&](char c) {
    return is_letter(c) || is_digit(c) || c == '.' || c == '-' || c == '_' || (is_ipv6 && c == ':');
  });
  bool is_valid = !url.host.empty() && (!is_ipv6 || consume_prefix(text, "]"));
  if (consume_prefix(text, ":"))
    url.port = parse_integer<uint16_t>(take_digits(text, SIZE_MAX)).value_or(0);
  if (consume_prefix(text, "/") && !text.empty()) {
    const auto database = parse_integer<uint32_t>(std::exchange(text, {}));
    url.database = database.value_or(0);
    is_valid &= database.has_value();
  }
  if (!is_valid || url.port == 0 || !text.empty())
    throw UsageError("expected redis://[USER@]HOST[:PORT][/DATABASE], or rediss:// for TLS");
  return url;
}

std::string RedisUrl::describe_server() const {
  return host.find(':') == std::string::npos ? fmt::format("Redis at {}:{}", host, port)
                                             : fmt::format("Redis at [{}]:{}", host, port);
}

}  // namespace runnel::ev_lookup
