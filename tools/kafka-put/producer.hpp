// Delivers each record to Kafka, or else writes it to the rejects file.
//
// librdkafka retries indefinitely during an outage, and the bounds of the InFlightQueue turn that
// into back-pressure. Every other failure has a scope: a record (RetryQueue), a topic (TopicTable),
// the client (ClientRecovery) or the run. After an error that ends the run, no more acks are sent,
// and each undelivered record that its source cannot replay goes to the rejects file.
//
// Delivery reports are handled only between two sends, never during one, since both use the
// buffers of the MessageBuilder and of InFlightQueue::restore_record().
#pragma once

#include <memory>
#include <optional>

#include "common/delivery/ack_sender.hpp"
#include "common/kafka/client.hpp"
#include "common/process/poller.hpp"
#include "common/process/stage_context.hpp"
#include "common/stream/input.hpp"
#include "tools/kafka-put/client_recovery.hpp"
#include "tools/kafka-put/delivery_stalls.hpp"
#include "tools/kafka-put/message_builder.hpp"
#include "tools/kafka-put/rejects_file.hpp"
#include "tools/kafka-put/sticky_partitioner.hpp"

namespace runnel::kafka_put {

struct ProducerOptions {
  kafka::ClientOptions client;
  MessageOptions message;
  std::optional<std::string> rejects_path;
  uint64_t max_new_topics = 100;
};

class Producer {
 public:
  Producer(StageContext& context, const ProducerOptions& options);

  void add_record(Record& record);
  IdleOptions get_idle_options() const;
  void process_events();
  void finish_input();

 private:
  // Whether to retry an error that an operator can fix. Either the source keeps its records, or a
  // delivery has shown that the command line is right.
  bool can_wait() const { return has_cursors_ || topics_.has_delivered(); }
  TopicTable::Conditions get_conditions() const;
  bool is_full() const { return queue_.is_full() || rejects_file_.is_full(); }
  bool should_wait_for_capacity() const { return is_full() || queue_.should_drain(); }
  bool has_unfinished_records() const;

  void create_client();
  void restart_client();
  void purge_client();
  void handle_client_error();
  void reduce_batch_size(size_t size);

  bool try_send_entry(Record& record, Entry& entry);
  bool handle_send_error(Entry& entry, rd_kafka_resp_err_t error);
  void handle_delivery_report(const rd_kafka_message_t& message);
  void run_lookups();
  void retry_topic(Topic& topic);
  void give_up_topic(Topic& topic, uint64_t end_sequence_number);
  void reject_entry(Entry& entry, std::string_view reason);

  void check_deadlines();
  void abandon_pending_entries();
  void acknowledge_completed_entries();
  void advance_delivery();
  void wait_for_progress();

  StageContext& context_;
  const ProducerOptions& options_;
  kafka::Settings settings_;
  kafka::Settings credentials_;  // as last reloaded; they override `settings_`
  MessageBuilder message_builder_;
  RejectsFile rejects_file_;
  AgeGauge& delivery_age_;
  AckSender ack_sender_;
  InFlightQueue queue_;
  TopicTable topics_;
  DeliveryStalls stalls_{context_.stalls, queue_, topics_};
  ClientRecovery recovery_{context_.stalls};
  StallWatch replacement_watch_{context_.stalls};
  StickyPartitioner partitioner_;
  std::optional<Error> fatal_error_;
  std::optional<Error> rejects_error_;    // records were not saved, so no more acks are sent
  Clock::time_point now_ = Clock::now();  // the start of the latest advance_delivery()
  Clock::time_point stop_time_ = never;
  Clock::time_point next_restart_time_;
  size_t in_flight_count_ = 0;
  size_t batch_size_ = 0;
  Duration message_timeout_{};
  bool has_cursors_ = false;
  bool has_new_deliveries_ = false;
  bool has_input_ended_ = false;
  bool needs_restart_ = false;  // if so, nothing is sent to the current client
  bool can_raise_message_size_;
  std::shared_ptr<EventFd> wakeup_fd_ = std::make_shared<EventFd>();  // outlives each client
  Poller idle_poller_{wakeup_fd_->get_descriptor(), ack_sender_.get_descriptor()};
  Poller poller_{idle_poller_.get_descriptor()};
  std::unique_ptr<kafka::Client> client_;  // after `queue_`, from which it reads
  TopicLookup lookup_{*wakeup_fd_};        // after `client_`, which it uses
};

}  // namespace runnel::kafka_put
