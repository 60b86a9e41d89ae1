#include "tools/pp-listen/transport/udp_listener.hpp"

namespace runnel::pp_listen {
namespace {

// A slot is large enough for any datagram. The padding keeps the slots from mapping to the same
// cache sets.
constexpr size_t slot_size = 64 * kibibyte + 320;
constexpr int requested_buffer_size = 16 * mebibyte;
constexpr size_t min_datagram_overhead = 256;  // bytes of the receive buffer
// The buffer space of a million small datagrams a second, which is more than one core can read.
constexpr size_t flood_size_per_millisecond = mebibyte;
constexpr uint64_t min_datagram_work = 256;

}  // namespace

UdpListener::UdpListener(asio::io_context& io, const ListenAddress& requested,
                         InheritedSocket inherited, RecordBuilder& builder, Counter& rejections)
    : builder_(builder),
      rejections_(rejections),
      socket_(io),
      address_(bind_socket(
          socket_, requested, std::move(inherited.file), builder.get_options(),
          [this] { grow_receive_buffer(); }, [] {})),
      decoder_(builder, address_),
      is_persistent_(inherited.is_persistent),
      initial_drop_count_(UdpDropMonitor::read_drop_count(socket_.native_handle()).value_or(0)) {
  char* const storage = slot_storage_.reserve_bytes(batch_size * slot_size);
  for (size_t i = 0; i < batch_size; ++i) {
    slots_[i] = {storage + i * slot_size, slot_size};
    messages_[i].msg_hdr = {.msg_name = peers_[i].data(),
                            .msg_namelen = static_cast<socklen_t>(peers_[i].capacity()),
                            .msg_iov = &slots_[i],
                            .msg_iovlen = 1};
  }
  await_datagrams();
}

// SO_RCVBUFFORCE can exceed net.core.rmem_max, but requires CAP_NET_ADMIN.
void UdpListener::grow_receive_buffer() {
  if (::setsockopt(socket_.native_handle(), SOL_SOCKET, SO_RCVBUFFORCE, &requested_buffer_size,
                   sizeof requested_buffer_size) != 0) {
    socket_.set_option(asio::socket_base::receive_buffer_size(requested_buffer_size));
  }
}

size_t UdpListener::get_receive_buffer_size() const {
  asio::socket_base::receive_buffer_size size;
  socket_.get_option(size);
  return size.value();
}

// Asio returns half of the size that the kernel uses.
Duration UdpListener::get_max_pause() const {
  return Duration(get_receive_buffer_size() / flood_size_per_millisecond);
}

UdpDropMonitor::Socket UdpListener::describe_socket() {
  const size_t buffer_size = get_receive_buffer_size();
  return {socket_.native_handle(), address_.to_string(),
          fmt::format("the kernel's receive buffer of {} was full; {}put ev-spool before a slow "
                      "stage, or send over TCP",
                      format_size(buffer_size),
                      buffer_size < requested_buffer_size ? "raise net.core.rmem_max, " : ""),
          initial_drop_count_};
}

void UdpListener::await_datagrams() {
  is_ready_ = false;
  socket_.async_wait(asio::socket_base::wait_read, [this](error_code) { is_ready_ = true; });
}

TurnResult UdpListener::run_turn() {
  const TurnResult result = decode_batch();
  if (!result.has_more_input) await_datagrams();
  return result;
}

void UdpListener::read_batch() {
  const int count = ::recvmmsg(socket_.native_handle(), messages_.data(), batch_size, 0, nullptr);
  if (count < 0 && errno != EAGAIN && errno != EINTR)
    throw_system_error("cannot read from {}", address_.to_string());
  message_count_ = std::max(count, 0);
  next_message_index_ = 0;
}

// Continues the current batch, or reads the next. A datagram without events also counts as work.
TurnResult UdpListener::decode_batch() {
  const bool is_new_batch = next_message_index_ == message_count_;
  if (is_new_batch) read_batch();
  decoder_.begin_batch();
  uint64_t work = 0;
  while (next_message_index_ < message_count_ && work < work_quantum) {
    const size_t index = next_message_index_++;
    const std::string_view bytes(static_cast<const char*>(slots_[index].iov_base),
                                 messages_[index].msg_len);
    const uint64_t initial_work = builder_.get_work_done();
    if (!decoder_.decode_datagram(to_endpoint(peers_[index]), bytes)) rejections_.add_count();
    work += std::max<uint64_t>(
        {builder_.get_work_done() - initial_work, bytes.size(), min_datagram_work});
  }
  return {work,
          !is_new_batch || message_count_ == batch_size || next_message_index_ < message_count_};
}

void UdpListener::detach_socket() {
  is_detached_ = true;
  while (next_message_index_ < message_count_) decode_batch();
}

void UdpListener::drain_socket() {
  if (is_detached_) return;
  // A socket that is connected to itself keeps its queue, and is a closed port to all senders. So
  // the kernel accepts no datagram that would be discarded unread.
  error_code ignored;
  std::ignore = socket_.connect(socket_.local_endpoint(), ignored);
  // The limit ends the loop if that has failed. The kernel doubles the buffer size.
  const size_t max_count = 2 * get_receive_buffer_size() / min_datagram_overhead + batch_size;
  for (size_t datagram_count = 0; datagram_count < max_count && decode_batch().has_more_input;) {
    if (next_message_index_ == message_count_) datagram_count += message_count_;
  }
}

}  // namespace runnel::pp_listen
