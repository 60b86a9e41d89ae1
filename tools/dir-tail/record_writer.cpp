#include "tools/dir-tail/record_writer.hpp"

#include <span>

#include "common/stream/mark.hpp"

namespace runnel::dir_tail {

void RecordWriter::write_block(const EventBlock& block, const FileCheckpoint& checkpoint,
                               AckTracker* ack_tracker) {
  if (block.events.empty()) return;
  set_file_headers(checkpoint);
  record_.reset_with_headers(file_headers_);
  const size_t event_count = std::min<uint64_t>(block.events.size(), remaining_count_);
  remaining_count_ -= event_count;
  for (const Event& event : std::span(block.events).first(event_count)) {
    record_.reset_to_same_headers(file_headers_);
    record_.add_header(HeaderName("byteoffset"), static_cast<int64_t>(block.base + event.begin));
    if (is_container_log_) add_runtime_headers(event);
    record_.set_body(event.text);
    if (!event.mark.empty()) mark_record(record_, event.mark);
    if (ack_tracker != nullptr)
      ack_tracker->assign_cursor(record_, block.stream, block.base + event.end);
    output_.write_new_record(record_);
  }
}

void RecordWriter::set_file_headers(const FileCheckpoint& checkpoint) {
  read_epoch_millis_ = get_epoch_millis();
  file_headers_.clear();
  if (!is_container_log_) file_headers_.add_header(header::timestamp, read_epoch_millis_);
  file_headers_.add_header(header::file, checkpoint.path);
  if (!is_container_log_) return;
  ContainerNames names = parse_container_path(checkpoint.path);
  if (names.container.empty()) names = parse_container_path(checkpoint.get_log_path());
  if (!names.pod.empty()) {
    file_headers_.add_header(HeaderName("namespace"), names.namespace_name);
    file_headers_.add_header(HeaderName("pod"), names.pod);
  }
  if (!names.container.empty()) file_headers_.add_header(HeaderName("container"), names.container);
}

void RecordWriter::add_runtime_headers(const Event& event) {
  if (event.stream == Event::Stream::none)
    return record_.add_header(header::timestamp, read_epoch_millis_);
  record_.add_header(header::timestamp, event.epoch_millis);
  record_.add_header(header::time_trust, "offset");
  record_.add_header(HeaderName("stream"),
                     event.stream == Event::Stream::standard_error ? "stderr" : "stdout");
}

}  // namespace runnel::dir_tail
