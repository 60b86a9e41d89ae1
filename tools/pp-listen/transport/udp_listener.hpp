// One UDP socket, from which each turn reads one batch. UDP has no flow control: while stdout is
// full the receive buffer fills, and then the kernel drops datagrams, which UdpDropMonitor reports.
#pragma once

#include <sys/socket.h>

#include <array>

#include "common/metrics/metric.hpp"
#include "tools/pp-listen/protocol/datagram_decoder.hpp"
#include "tools/pp-listen/transport/sockets.hpp"
#include "tools/pp-listen/transport/turn_scheduler.hpp"
#include "tools/pp-listen/transport/udp_drop_monitor.hpp"

namespace runnel::pp_listen {

class UdpListener {
 public:
  // `rejections` counts the datagrams that --allow refuses.
  UdpListener(asio::io_context& io, const ListenAddress& requested, InheritedSocket inherited,
              RecordBuilder& builder, Counter& rejections);
  UdpListener(const UdpListener&) = delete;

  const ListenAddress& get_address() const { return address_; }
  UdpDropMonitor::Socket describe_socket();

  // Returns how long the port may go unread: the time in which a flood fills half of its buffer.
  Duration get_max_pause() const;

  // Returns whether there may be datagrams to read.
  bool is_ready() const { return is_ready_ && !is_detached_; }
  // Decodes one batch, or as much of it as fits one `work_quantum`. Requires is_ready().
  TurnResult run_turn();

  int get_descriptor() { return socket_.native_handle(); }
  bool is_persistent() const { return is_persistent_; }
  // Leaves the unread datagrams to another process that has the socket.
  void detach_socket();

  // Stops receiving, and reads the datagrams in the receive buffer. No Asio handler may run after
  // this.
  void drain_socket();

 private:
  static constexpr size_t batch_size = 64;

  void grow_receive_buffer();
  size_t get_receive_buffer_size() const;
  void await_datagrams();
  void read_batch();
  TurnResult decode_batch();

  RecordBuilder& builder_;
  Counter& rejections_;
  asio::ip::udp::socket socket_;
  ListenAddress address_;
  DatagramDecoder decoder_;
  bool is_persistent_;
  uint32_t initial_drop_count_;  // which an earlier process may have reported
  bool is_detached_ = false;
  bool is_ready_ = false;
  size_t message_count_ = 0;  // in the current batch
  size_t next_message_index_ = 0;
  Buffer slot_storage_;
  std::array<asio::ip::udp::endpoint, batch_size> peers_;
  std::array<iovec, batch_size> slots_{};
  std::array<mmsghdr, batch_size> messages_{};
};

}  // namespace runnel::pp_listen
