// Sets the header `origin`, and the headers that --map and --resolve derive from it. An existing
// header is never replaced.
#pragma once

#include <optional>
#include <string>

#include "common/base/environment.hpp"
#include "common/csv/reloadable_table.hpp"
#include "common/record/record.hpp"
#include "tools/tag-origin/owner_map.hpp"
#include "tools/tag-origin/reverse_dns_cache.hpp"

namespace runnel::tag_origin {

struct TaggerOptions {
  std::optional<std::string> map_path;
  bool resolves_names = false;
};

class Tagger {
 public:
  explicit Tagger(const TaggerOptions& options);

  void tag_record(Record& record);

 private:
  void add_map_headers(Record& record, std::string_view origin);

  std::string host_ = get_host_name();
  std::optional<ReloadableTable<OwnerMap>> map_;
  std::optional<ReverseDnsCache> dns_cache_;
  // The last map lookup is cached, since consecutive records often have the same sender.
  std::string cached_origin_;
  std::string cached_port_;
  std::span<const OwnerMap::Tag> cached_tags_;
};

}  // namespace runnel::tag_origin
