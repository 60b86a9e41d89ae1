// The baseline of the Kafka benchmarks: librdkafka with Runnel's settings and allocator, and no
// other work.
//
//   bare-kafka put BROKERS TOPIC PARTITIONS    produces each line of stdin, with one fixed header
//   bare-kafka get BROKERS TOPIC PARTITIONS    writes each value to stdout, until the end
#include <unistd.h>

#include <array>
#include <cstdio>
#include <string>

#include "common/base/units.hpp"
#include "common/kafka/client.hpp"

namespace {

using namespace runnel;

constexpr size_t block_size = 128 * kibibyte;

void produce_lines(const std::string& brokers, const std::string& topic, int32_t partition_count) {
  kafka::Client client(RD_KAFKA_PRODUCER, {{"bootstrap.servers", brokers},
                                           {"enable.idempotence", "true"},
                                           {"queue.buffering.max.messages", "16384"}});
  rd_kafka_topic_t* const topic_handle = client.get_topic_handle(topic);
  const File input = File::duplicate_descriptor(STDIN_FILENO, "stdin");
  Buffer pending;
  for (int32_t block_index = 0;; ++block_index) {
    char* const destination = pending.reserve_bytes(block_size);
    const size_t size = input.read_bytes(destination, block_size);
    if (size == 0) break;
    pending.set_end(destination + size);
    std::string_view remaining = pending.get_view();
    for (size_t line_end = 0; (line_end = remaining.find('\n')) != std::string_view::npos;) {
      while (::rd_kafka_producev(
                 client.get_handle(), RD_KAFKA_VTYPE_RKT, topic_handle, RD_KAFKA_VTYPE_PARTITION,
                 block_index / 8 % partition_count, RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,
                 RD_KAFKA_VTYPE_VALUE, remaining.data(), line_end, RD_KAFKA_VTYPE_HEADER, "origin",
                 "127.0.0.11", ssize_t{10}, RD_KAFKA_VTYPE_END) == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
        ::rd_kafka_flush(client.get_handle(), 1);
      }
      remaining.remove_prefix(line_end + 1);
    }
    pending.keep_suffix(remaining.size());
  }
  while (::rd_kafka_flush(client.get_handle(), 1000) != RD_KAFKA_RESP_ERR_NO_ERROR) {
  }
}

void consume_values(const std::string& brokers, const std::string& topic, int32_t partition_count) {
  kafka::Client client(RD_KAFKA_CONSUMER, {{"bootstrap.servers", brokers},
                                           {"enable.partition.eof", "true"},
                                           {"fetch.wait.max.ms", "20"},
                                           {"fetch.max.bytes", "4194304"},
                                           {"queued.min.messages", "10000000"},
                                           {"queued.max.messages.kbytes", "2000000"}});
  const kafka::Queue queue(::rd_kafka_queue_new(client.get_handle()));
  for (int32_t partition = 0; partition < partition_count; ++partition)
    ::rd_kafka_consume_start_queue(client.get_topic_handle(topic), partition, 0, queue.get());
  const File output = File::duplicate_descriptor(STDOUT_FILENO, "stdout");
  std::array<rd_kafka_message_t*, 1024> messages{};
  Buffer block;
  for (int32_t eof_count = 0; eof_count < partition_count; block.clear()) {
    const ssize_t count =
        ::rd_kafka_consume_batch_queue(queue.get(), 5, messages.data(), messages.size());
    for (ssize_t i = 0; i < count; ++i) {
      if (messages[i]->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) ++eof_count;
      if (messages[i]->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
        block.append_bytes({static_cast<const char*>(messages[i]->payload), messages[i]->len});
        block.append_bytes('\n');
      }
      ::rd_kafka_message_destroy(messages[i]);
    }
    output.write_bytes(block.get_view());
  }
  for (int32_t partition = 0; partition < partition_count; ++partition)
    ::rd_kafka_consume_stop(client.get_topic_handle(topic), partition);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) {
    std::fputs("usage: bare-kafka put|get BROKERS TOPIC PARTITIONS\n", stderr);
    return 2;
  }
  (std::string_view(argv[1]) == "put" ? produce_lines : consume_values)(argv[2], argv[3],
                                                                        std::stoi(argv[4]));
}
