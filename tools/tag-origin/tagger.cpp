#include "tools/tag-origin/tagger.hpp"

#include "common/net/resolver.hpp"

namespace runnel::tag_origin {

Tagger::Tagger(const TaggerOptions& options) {
  if (options.map_path) map_.emplace(*options.map_path, OwnerMap::get_key_column());
  if (options.resolves_names) dns_cache_.emplace(find_verified_host_name);
}

void Tagger::tag_record(Record& record) {
  auto origin = record.find_header(header::origin);
  if (!origin) {
    origin = record.find_header(header::remote_address).value_or(host_);
    record.add_header(header::origin, *origin);
  }
  if (map_) add_map_headers(record, *origin);
  if (dns_cache_ && !record.find_header(header::origin_name)) {
    const std::string_view name = dns_cache_->find_name(*origin, Clock::now());
    if (!name.empty()) record.add_header(header::origin_name, name);
  }
}

void Tagger::add_map_headers(Record& record, std::string_view origin) {
  const std::string_view port = record.find_header(header::port).value_or("");
  if (map_->apply_pending_reload() || origin != cached_origin_ || port != cached_port_) {
    cached_origin_ = origin;
    cached_port_ = port;
    cached_tags_ = {};
    if (const auto address = Address::parse_address(origin)) {
      cached_tags_ =
          (*map_)->find_tags(*address, parse_integer<uint16_t>(port).value_or(OwnerMap::any_port));
    }
  }
  for (const auto& [name, value] : cached_tags_) record.set_default_header(name, value);
}

}  // namespace runnel::tag_origin
