#include "tools/ev-lookup/lookup_queue.hpp"

#include <utility>

#include "common/process/retry_policy.hpp"

namespace runnel::ev_lookup {
namespace {

constexpr RetryPolicy miss_retry_policy{Duration(10), Duration(250)};

size_t measure_record(const QueuedRecord& record) {
  return sizeof record + record.line.size() + record.key.size() +
         (record.result ? record.result->values.size() : 0);
}

}  // namespace

// The replies need memory too, and their size is unknown until one has had a value.
bool LookupQueue::has_max_request_count() const {
  constexpr size_t initial_request_count = 256;
  return max_values_size_ == 0
             ? sent_.size() >= initial_request_count
             : sent_.size() >= max_request_count || sent_.size() * max_values_size_ >= max_size;
}

// Once the values have doubled a full queue, a request is sent only to let the oldest record leave.
bool LookupQueue::can_start_request() const {
  if (unsent_.empty() || has_max_request_count()) return false;
  return size_ < 2 * max_size || (sent_.empty() && retries_.empty() && !records_.front().result);
}

Clock::time_point LookupQueue::get_retry_time() const {
  return retries_.empty() || has_max_request_count() ? never : retries_.begin()->first;
}

void LookupQueue::add_record(QueuedRecord record) {
  size_ += measure_record(record);
  QueuedRecord& added = records_.emplace_back(std::move(record));
  if (!added.result) unsent_.push_back(&added);
}

const QueuedRecord* LookupQueue::start_request(Clock::time_point now) {
  if (get_retry_time() <= now) {
    sent_.push_back(retries_.extract(retries_.begin()).mapped());
  } else if (can_start_request()) {
    sent_.push_back(unsent_.front());
    unsent_.pop_front();
  } else {
    return nullptr;
  }
  sent_.back()->request_time = now;
  return sent_.back();
}

bool LookupQueue::complete_request(LookupResult result, Clock::time_point now) {
  QueuedRecord& record = *sent_.front();
  sent_.pop_front();
  const Clock::time_point deadline = record.arrival_time + retry_time_;
  if (result.values.empty() && result.error.empty() && record.request_time < deadline) {
    retries_.emplace(std::min(now + miss_retry_policy.get_delay(++record.miss_count), deadline),
                     &record);
    return false;
  }
  size_ += result.values.size();
  max_values_size_ = std::max(max_values_size_, result.values.size());
  record.result = std::move(result);
  return true;
}

void LookupQueue::repeat_requests() {
  unsent_.insert(unsent_.begin(), sent_.begin(), sent_.end());
  sent_.clear();
}

void LookupQueue::fail_requests(std::string_view error) {
  for (QueuedRecord& record : records_) {
    if (!record.result) record.result = {{}, error};
  }
  unsent_.clear();
  sent_.clear();
  retries_.clear();
}

std::optional<QueuedRecord> LookupQueue::take_record() {
  if (records_.empty() || !records_.front().result) return std::nullopt;
  size_ -= measure_record(records_.front());
  std::optional record(std::move(records_.front()));
  records_.pop_front();
  return record;
}

}  // namespace runnel::ev_lookup
