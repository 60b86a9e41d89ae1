#include "tools/ev-lookup/redis_client.hpp"

#include <array>

#include "common/log/log.hpp"
#include "common/process/retry_policy.hpp"

namespace runnel::ev_lookup {
namespace {

constexpr Duration reply_timeout = std::chrono::seconds(5);
constexpr RetryPolicy reconnect_policy{Duration(50), std::chrono::seconds(1)};

}  // namespace

RedisClient::RedisClient(StageContext& context, const RedisOptions& options,
                         CacheOptions cache_options, LookupFields& fields, LookupQueue& queue)
    : options_(options),
      cache_lifetime_(cache_options.lifetime),
      fields_(fields),
      queue_(queue),
      hits_(
          context.metrics.register_counter({"lookup_hits_total", "Records whose key had a value"})),
      misses_(context.metrics.register_counter(
          {"lookup_misses_total", "Records whose key had no value"})),
      cache_hits_(context.metrics.register_counter(
          {"lookup_cache_hits_total", "Hits that needed no request"})),
      requests_(context.metrics.register_counter(
          {"lookup_requests_total", "Requests that Redis has answered"})),
      stall_(context.stalls),
      cache_(cache_lifetime_.count(), cache_options.max_size) {
  const RedisCredentials credentials(options);
  context.metrics.register_collector([micros =
                                          latency_micros_](std::vector<MetricSample>& samples) {
    samples.push_back({"lookup_latency_seconds_total", "Sum of the times that those requests took",
                       static_cast<double>(micros->get_value()) / 1e6});
  });
}

const std::string* RedisClient::find_cached_values(std::string_view key, Clock::time_point now) {
  const CachedValues* const cached =
      cache_lifetime_ > Duration() ? cache_.find_value(key) : nullptr;
  if (cached == nullptr || now >= cached->expiry_time) return nullptr;
  hits_.add_count();
  cache_hits_.add_count();
  return &cached->values;
}

// The first connection does not wait for a record, so that a wrong password shows at the start.
bool RedisClient::needs_connection(Clock::time_point now) const {
  return !has_connected_ || is_in_outage() || queue_.has_due_request(now);
}

bool RedisClient::is_awaiting_reply() const {
  return connection_ && (!connection_->is_ready() || queue_.is_awaiting_reply());
}

Clock::time_point RedisClient::get_deadline() const {
  if (!connection_)
    return needs_connection(Clock::now()) ? reconnect_time_ : queue_.get_retry_time();
  if (connection_->is_ready() && queue_.can_start_request()) return Clock::now();
  return std::min(is_awaiting_reply() ? progress_time_ + reply_timeout : never,
                  connection_->is_ready() ? queue_.get_retry_time() : never);
}

void RedisClient::serve_queue() {
  try {
    if (const Clock::time_point now = Clock::now(); !connection_) {
      if (!needs_connection(now) || now < reconnect_time_) return;
      connection_.emplace(options_, failure_count_, poller_);
      progress_time_ = Clock::now();
      connection_->send_commands();
    }
    receive_replies();
    if (is_awaiting_reply() && Clock::now() >= progress_time_ + reply_timeout)
      throw RetryableError(
          "no reply for {}{}", format_duration(reply_timeout),
          connection_->is_ready() ? "" : "; check the address, and the URL's scheme");
    send_requests();
  } catch (const RetryableError& error) {
    handle_failure(error.what());
  } catch (const FatalError& error) {
    // Later, the likely cause is a password or a certificate that is being replaced.
    if (!has_connected_)
      throw FatalError("cannot use {}: {}", options_.url.describe_server(), error.what());
    handle_failure(error.what());
  }
}

void RedisClient::receive_replies() {
  const Clock::time_point now = Clock::now();
  while (RedisReply reply = connection_->read_reply()) {
    if (!queue_.is_awaiting_reply()) throw RetryableError("it sent a reply without a request");
    progress_time_ = now;
    if (cache_lifetime_ == Duration()) {
      complete_request(*reply, nullptr, now);
    } else if (!value_reply_) {
      value_reply_ = std::move(reply);
    } else {
      complete_request(*std::exchange(value_reply_, {}), reply.get(), now);
    }
  }
  has_connected_ |= connection_->is_ready();
  if (connection_->is_ready() && queue_.empty()) end_outage();
}

void RedisClient::send_requests() {
  const Clock::time_point now = Clock::now();
  if (!is_awaiting_reply()) progress_time_ = now;
  while (const QueuedRecord* record =
             connection_->is_ready() ? queue_.start_request(now) : nullptr) {
    connection_->append_command(fields_.build_command(record->key));
    if (cache_lifetime_ > Duration())
      connection_->append_command(std::array<std::string_view, 2>{"PTTL", record->key});
  }
  connection_->send_commands();
}

void RedisClient::complete_request(const redisReply& reply, const redisReply* lifetime_reply,
                                   Clock::time_point now) {
  constexpr int64_t no_expiry = -1;
  end_outage();
  const QueuedRecord& record = queue_.get_oldest_request();
  requests_.add_count();
  latency_micros_->add_count(
      std::chrono::floor<std::chrono::microseconds>(now - record.request_time).count());
  LookupResult result = fields_.parse_reply(reply);
  const bool is_hit = !result.values.empty();
  if (is_hit && lifetime_reply != nullptr && lifetime_reply->type == REDIS_REPLY_INTEGER) {
    const Duration lifetime = lifetime_reply->integer == no_expiry
                                  ? cache_lifetime_
                                  : std::min(cache_lifetime_, Duration(lifetime_reply->integer));
    const int64_t now_millis = std::chrono::floor<Duration>(now.time_since_epoch()).count();
    cache_.get_value(record.key, now_millis) = {result.values, record.request_time + lifetime};
    cache_.add_value_size(result.values.size());
  }
  if (queue_.complete_request(std::move(result), now)) (is_hit ? hits_ : misses_).add_count();
}

void RedisClient::close_connection() {
  connection_.reset();
  value_reply_.reset();
  queue_.repeat_requests();
}

void RedisClient::handle_failure(std::string_view reason) {
  // A server may close an idle connection.
  const bool was_idle = connection_ && !is_awaiting_reply();
  close_connection();
  if (was_idle) return;
  reconnect_time_ = Clock::now() + reconnect_policy.get_delay(++failure_count_);
  const std::string server = options_.url.describe_server();
  stall_.begin_wait(fmt::format("{}: {}", server, reason));
  if (failure_count_ == 1)
    log::write_rate_limited("outage", "{} is unavailable: {}; the records wait until it is back",
                            server, reason);
}

void RedisClient::end_outage() {
  if (std::exchange(failure_count_, 0) == 0) return;
  stall_.end_wait();
  log::info("{} is available again", options_.url.describe_server());
}

}  // namespace runnel::ev_lookup
