#include "tools/kafka-get/record_anchor.hpp"

#include <limits>

#include "common/base/checksum.hpp"

namespace runnel::kafka_get {

RecordAnchor RecordAnchor::from_message(const rd_kafka_message_t& message) {
  auto checksum = static_cast<uint64_t>(::rd_kafka_message_timestamp(&message, nullptr));
  const auto add_bytes = [&](const void* data, size_t size) {
    checksum = compute_checksum({static_cast<const char*>(data), size}, checksum);
  };
  add_bytes(message.key, message.key_len);
  add_bytes(message.payload, message.len);
  if (rd_kafka_headers_t* headers = nullptr;
      ::rd_kafka_message_headers(&message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    for (size_t i = 0; i < ::rd_kafka_header_cnt(headers); ++i) {
      const char* name = nullptr;
      const void* value = nullptr;
      size_t size = 0;
      ::rd_kafka_header_get_all(headers, i, &name, &value, &size);
      checksum = compute_checksum(name, checksum);
      add_bytes(value, size);
    }
  }
  RecordAnchor anchor{message.offset, static_cast<uint32_t>(checksum)};
#if RD_KAFKA_VERSION >= 0x020100ff
  anchor.leader_epoch = ::rd_kafka_message_leader_epoch(&message);
#endif
  return anchor;
}

void thin_anchors(std::vector<RecordAnchor>& anchors) {
  while (anchors.size() > max_anchor_count) {
    // The constant keeps the last few offsets from using up the anchors.
    const int64_t horizon = anchors.back().offset + 8;
    size_t best_index = 1;
    double best_ratio = std::numeric_limits<double>::infinity();
    for (size_t i = 1; i + 1 < anchors.size(); ++i) {
      const double ratio = static_cast<double>(horizon - anchors[i - 1].offset) /
                           static_cast<double>(horizon - anchors[i + 1].offset);
      if (ratio >= best_ratio) continue;
      best_ratio = ratio;
      best_index = i;
    }
    anchors.erase(anchors.begin() + static_cast<ptrdiff_t>(best_index));
  }
}

}  // namespace runnel::kafka_get
