#include "tools/pp-listen/transport/connection.hpp"

#include <sys/ioctl.h>

namespace runnel::pp_listen {
namespace {

constexpr size_t min_read_size = 2 * kibibyte;
constexpr size_t max_read_size = 128 * kibibyte;
// The work that is charged for what produces no output: system calls, and a handshake's signature.
constexpr uint64_t work_per_turn = kibibyte;
constexpr uint64_t work_per_handshake_turn = 32 * kibibyte;

}  // namespace

Duration Connection::get_idle_duration() {
  return Duration(read_tcp_info(socket_.get_descriptor()).tcpi_last_data_recv);
}

size_t Connection::get_unread_size() const {
  int size = 0;
  return ::ioctl(socket_.get_descriptor(), FIONREAD, &size) == 0 ? size : 0;
}

TurnResult Connection::run_turn(uint64_t work_limit) {
  SessionContext& sessions = context_.sessions;
  const uint64_t initial_work = sessions.builder.get_work_done();
  const bool was_handshaking = session_.is_handshaking();
  // Suspended input cannot be evicted as fragments, so it gets only a quarter of --max-buffered.
  // Beyond that a read is emitted whole, and must be small enough for the shortest events.
  const bool can_suspend =
      session_.is_suspended() ||
      sessions.suspended_size < sessions.builder.get_options().max_buffered / 4;
  sessions.work_limit = can_suspend ? initial_work + work_limit : SessionContext::no_work_limit;

  size_t read_size = 0;
  bool has_more_input = true;
  if (session_.is_suspended()) {
    session_.resume_input();
  } else {
    const size_t max_size = can_suspend ? choose_read_size(work_limit) : min_read_size;
    read_size = read_socket(max_size);
    reads_until_drained_ &= read_size > 0;
    has_more_input = read_size == max_size || reads_until_drained_;
  }
  sessions.work_limit = SessionContext::no_work_limit;
  send_pending_output();
  if (session_.is_closed()) close_socket();

  const uint64_t work =
      std::max<uint64_t>(sessions.builder.get_work_done() - initial_work, read_size);
  if (read_size > 0) {
    last_read_size_ = read_size;
    last_read_work_ = 0;
    context_.largest_read_size = std::max(context_.largest_read_size, read_size);
  }
  last_read_work_ += work;
  has_more_input &= !has_pending_output();
  return {work + (was_handshaking ? work_per_handshake_turn : work_per_turn),
          is_open() && (has_more_input || session_.is_suspended())};
}

// The margin of an eighth keeps ordinary variation in event sizes from suspending the session.
size_t Connection::choose_read_size(uint64_t work_limit) const {
  return std::clamp<uint64_t>(work_limit / 8 * 7 * last_read_size_ / last_read_work_, min_read_size,
                              max_read_size);
}

// Returns the number of bytes read, which have been passed to the session.
size_t Connection::read_socket(size_t max_size) {
  char* const destination = context_.read_buffer.reserve_bytes(max_read_size);
  const ssize_t size = ::recv(socket_.get_descriptor(), destination, max_size, 0);
  if (size > 0) {
    session_.receive_bytes({destination, static_cast<size_t>(size)});
  } else if (size == 0 || errno != EAGAIN) {
    close_socket(size == 0 ? "" : "the connection broke inside this line");
  }
  return std::max<ssize_t>(size, 0);
}

void Connection::send_pending_output() {
  std::string* const output = session_.get_pending_output();
  if (output == nullptr) return;
  const ssize_t size =
      ::send(socket_.get_descriptor(), output->data(), output->size(), MSG_NOSIGNAL);
  // A disconnected client may still have unread events, so only a read ends a connection.
  const bool is_disconnected = size < 0 && errno != EAGAIN;
  output->substr(is_disconnected ? output->size() : std::max<ssize_t>(size, 0)).swap(*output);
}

void Connection::drain_socket() {
  if (!is_open()) return;
  if (session_.is_suspended()) session_.resume_input();
  // One read more than the received data needs finds the end of input, if the sender has closed.
  const size_t received_size = get_unread_size();
  bool is_still_arriving = false;
  for (size_t total_size = 0; !is_still_arriving && !session_.is_closed();) {
    const size_t size = read_socket(max_read_size);
    if (size == 0) break;
    total_size += size;
    is_still_arriving = total_size > received_size + max_read_size;
  }
  send_pending_output();
  if (is_still_arriving && !session_.is_closed())
    report_loss("its connection was closed at the shutdown while it was still sending");
  close_socket("the listener stopped inside this line");
}

void Connection::close_socket(std::string_view truncation_mark) {
  if (!is_open()) return;
  session_.finish_input(truncation_mark);
  if (session_.was_rejected()) context_.rejections.add_count();
  if (!session_.get_loss_cause().empty()) report_loss(std::string(session_.get_loss_cause()));
  release_socket();
}

void Connection::release_socket() {
  if (shared_poller_ != nullptr) shared_poller_->remove_socket(socket_);
  socket_ = File();
}

void Connection::report_loss(std::string cause) {
  context_.data_loss.report_loss(
      {.source = fmt::format("sender {} on {}", get_sender_address().to_string(),
                             session_.get_sender().local_address.to_string()),
       .unit = "event",
       .cause = std::move(cause)});
}

}  // namespace runnel::pp_listen
