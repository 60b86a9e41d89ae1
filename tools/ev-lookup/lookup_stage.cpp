#include "tools/ev-lookup/lookup_stage.hpp"

#include "common/log/log.hpp"
#include "common/record/compact_parser.hpp"
#include "common/stream/mark.hpp"

namespace runnel::ev_lookup {
namespace {

constexpr size_t max_key_size = 4 * kibibyte;
constexpr std::string_view unavailable_error =
    "Redis was unavailable or refused the connection, and the stage ended";

}  // namespace

LookupStage::LookupStage(StageContext& context, const LookupOptions& options)
    : context_(context),
      key_template_(options.key_template),
      fields_(options.assignments),
      queue_(options.retry_time),
      client_(context, options.redis, options.cache, fields_, queue_),
      output_(context, options.output),
      skipped_(context.metrics.register_counter(
          {"lookup_skipped_total", "Records that lacked a header of --key"})) {
  if (!key_template_.uses_record_text())
    throw UsageError("--key: '{}' has no text of the record; use an escape such as %{{session}}",
                     options.key_template);
  if (options.cache.max_size < mebibyte)
    throw UsageError("--cache-size must be at least 1M; --cache-ttl 0 disables the cache");
}

void LookupStage::add_record(Record& record) {
  if (!block_time_) block_time_ = Clock::now();
  const auto [key, template_error] = key_template_.expand_record(record);
  if (!template_error.empty()) count_skipped_record(template_error);
  std::string_view values;
  const std::string_view error =
      template_error.empty() && key.size() > max_key_size ? "the key is longer than 4K" : "";
  if (template_error.empty() && error.empty()) {
    const std::string* const cached = client_.find_cached_values(key, *block_time_);
    if (cached == nullptr) return enqueue_record(record, key, std::nullopt);
    values = *cached;
  }
  if (queue_.empty()) return write_record(record, values, error);
  enqueue_record(record, {}, LookupResult{std::string(values), error});
}

void LookupStage::count_skipped_record(std::string_view error) {
  constexpr uint64_t sample_size = 1000;
  skipped_.add_count();
  if (skipped_.get_value() == 1) missing_header_error_ = error;
  if (skipped_.get_value() == sample_size) report_missing_header();
}

// If no record has a key, the template is probably mistyped, and no mark would show that.
void LookupStage::report_missing_header() {
  if (missing_header_error_.empty() ||
      skipped_.get_value() < context_.counters.get_received_count())
    return;
  log::warning("--key gave no key for {}: {}", format_count(skipped_.get_value(), "record"),
               std::exchange(missing_header_error_, {}));
}

void LookupStage::enqueue_record(const Record& record, std::string_view key,
                                 std::optional<LookupResult> result) {
  line_.clear();
  record.write_json(line_);
  queue_.add_record({std::string(line_.get_view().substr(0, line_.size() - 1)), std::string(key),
                     std::move(result), block_time_.value_or(Clock::time_point())});
  if (queue_.has_max_size()) process_events();
}

Clock::time_point LookupStage::get_deadline() const {
  const bool is_blocked = client_.is_in_outage() && !queue_.empty();
  return std::min(client_.get_deadline(),
                  is_blocked ? context_.shutdown.get_deadline(ShutdownPhase::service) : never);
}

IdleOptions LookupStage::get_idle_options() {
  IdleOptions options = output_.get_idle_options();
  options.deadline = get_deadline();
  options.wakeup_fd = client_.get_descriptor();
  return options;
}

void LookupStage::process_events() {
  block_time_.reset();
  for (serve_queue(); queue_.is_full(); serve_queue()) wait_for_redis();
}

void LookupStage::finish_input() {
  for (serve_queue(); !queue_.empty(); serve_queue()) wait_for_redis();
  output_.flush_buffer();
  report_missing_header();
}

void LookupStage::wait_for_redis() {
  output_.flush_buffer();
  context_.shutdown.wait_for_descriptor(client_.get_descriptor(), get_deadline(),
                                        ShutdownPhase::pipeline);
}

void LookupStage::serve_queue() {
  try {
    client_.serve_queue();
  } catch (const FatalError&) {
    queue_.fail_requests(unavailable_error);
    write_finished_records();
    throw;
  }
  if (client_.is_in_outage() && context_.shutdown.is_past_deadline(ShutdownPhase::service)) {
    if (queue_.is_awaiting_reply()) client_.close_connection();
    queue_.fail_requests(unavailable_error);
  }
  if (!write_finished_records())
    throw TemporaryError(
        "stopped while Redis was unavailable; the next run replays the records that waited for it");
}

// A record that Redis has not served is left for its source to replay. If it has no cursor, this is
// its only copy, so it is passed on with a mark. Returns false if a record was left.
bool LookupStage::write_finished_records() {
  while (const std::optional<QueuedRecord> queued = queue_.take_record()) {
    if (!CompactParser::parse_record(queued->line, queued_record_))
      general_parser_.parse_record(queued->line, queued_record_);
    const LookupResult& result = queued->result.value();
    if (result.error == unavailable_error && !queued_record_.get_cursor().empty()) return false;
    write_record(queued_record_, result.values, result.error);
  }
  return true;
}

void LookupStage::write_record(Record& record, std::string_view values, std::string_view error) {
  fields_.set_headers(values, record);
  if (!error.empty()) mark_record(record, error);
  output_.write_record(record);
}

}  // namespace runnel::ev_lookup
