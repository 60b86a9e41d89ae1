// Serves the requests of a LookupQueue from Redis, and keeps the values in a cache. In an outage it
// reconnects with backoff, and repeats the requests.
//
// A cached value expires no later than its key does in Redis. A miss is not cached, because the key
// may be about to be created.
#pragma once

#include <memory>

#include "common/cache/expiring_table.hpp"
#include "common/process/stage_context.hpp"
#include "tools/ev-lookup/lookup_fields.hpp"
#include "tools/ev-lookup/redis_connection.hpp"

namespace runnel::ev_lookup {

struct CacheOptions {
  Duration lifetime = std::chrono::seconds(5);  // 0 disables the cache
  uint64_t max_size = 64 * mebibyte;
};

class RedisClient {
 public:
  // Throws if the credentials cannot be read. It does not connect yet.
  RedisClient(StageContext& context, const RedisOptions& options, CacheOptions cache_options,
              LookupFields& fields, LookupQueue& queue);

  // Returns null unless the cache has values for `key`. They are valid until the next call.
  const std::string* find_cached_values(std::string_view key, Clock::time_point now);

  // Does the I/O that is possible without blocking. Throws FatalError if the server refuses the
  // options and has never accepted them.
  void serve_queue();
  // serve_queue() is due when this descriptor is readable, or at this time.
  int get_descriptor() const { return poller_.get_descriptor(); }
  Clock::time_point get_deadline() const;

  bool is_in_outage() const { return failure_count_ > 0; }
  // Its requests are repeated on the next connection.
  void close_connection();

 private:
  struct CachedValues {
    std::string values;
    Clock::time_point expiry_time;
  };

  bool needs_connection(Clock::time_point now) const;
  bool is_awaiting_reply() const;
  void receive_replies();
  void send_requests();
  void complete_request(const redisReply& reply, const redisReply* lifetime_reply,
                        Clock::time_point now);
  void handle_failure(std::string_view reason);
  void end_outage();

  const RedisOptions& options_;
  Duration cache_lifetime_;
  LookupFields& fields_;
  LookupQueue& queue_;
  Counter& hits_;
  Counter& misses_;
  Counter& cache_hits_;
  Counter& requests_;
  std::shared_ptr<Counter> latency_micros_ = std::make_shared<Counter>();
  StallWatch stall_;
  ExpiringTable<CachedValues> cache_;
  Poller poller_;
  std::optional<RedisConnection> connection_;
  RedisReply value_reply_;  // while the key's lifetime has not arrived
  Clock::time_point progress_time_;
  Clock::time_point reconnect_time_;
  uint64_t failure_count_ = 0;
  bool has_connected_ = false;
};

}  // namespace runnel::ev_lookup
