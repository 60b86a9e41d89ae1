// The main loop's part of ev-lookup; see common/stream/sink.hpp. It stops reading while its queue
// is full, which is the back-pressure of an outage.
#pragma once

#include "common/record/general_parser.hpp"
#include "common/stream/output.hpp"
#include "common/template/template.hpp"
#include "tools/ev-lookup/redis_client.hpp"

namespace runnel::ev_lookup {

struct LookupOptions {
  RedisOptions redis;
  CacheOptions cache;
  std::string key_template;
  std::vector<std::string> assignments;
  Duration retry_time{};
  OutputOptions output;
};

class LookupStage {
 public:
  static constexpr bool has_output_records = true;

  LookupStage(StageContext& context, const LookupOptions& options);

  void add_record(Record& record);
  IdleOptions get_idle_options();
  void process_events();
  void finish_input();

 private:
  void enqueue_record(const Record& record, std::string_view key,
                      std::optional<LookupResult> result);
  void count_skipped_record(std::string_view error);
  void report_missing_header();
  void serve_queue();
  void wait_for_redis();
  bool write_finished_records();
  void write_record(Record& record, std::string_view values, std::string_view error);
  Clock::time_point get_deadline() const;

  StageContext& context_;
  Template key_template_;
  LookupFields fields_;
  LookupQueue queue_;
  RedisClient client_;
  Output output_;
  Counter& skipped_;
  std::string missing_header_error_;  // of the first skipped record, until it is logged
  std::optional<Clock::time_point> block_time_;
  Buffer line_;
  Record queued_record_;
  GeneralParser general_parser_;
};

}  // namespace runnel::ev_lookup
