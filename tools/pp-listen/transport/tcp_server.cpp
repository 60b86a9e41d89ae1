#include "tools/pp-listen/transport/tcp_server.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <map>

#include "common/base/text.hpp"
#include "common/log/log.hpp"

namespace runnel::pp_listen {
namespace {

constexpr size_t max_accepts_per_round = 64;
constexpr size_t reserved_descriptor_count = 8;
constexpr size_t connection_sample_size = 1000;
// How much may accumulate in one socket. Its receive window is at least four times as large.
constexpr size_t max_lingering_size = 16 * kibibyte;
constexpr Duration admission_retry_delay{100};
constexpr int ticks_per_timeout = 4;

// Descriptors are allocated from the lowest number, so at startup few are above those probed.
size_t count_free_descriptors() {
  constexpr int probed_count = 1024;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) throw_system_error("cannot get RLIMIT_NOFILE");
  size_t free_count = limit.rlim_cur;
  for (int descriptor = 0; descriptor < probed_count && free_count > 0; ++descriptor) {
    if (::fcntl(descriptor, F_GETFD) != -1) --free_count;
  }
  return free_count;
}

}  // namespace

TcpServer::TcpServer(asio::io_context& io, StageContext& context, RecordBuilder& builder,
                     Counter& rejections)
    : options_(builder.get_options()),
      io_(io),
      stalls_(context.stalls),
      context_{{builder}, context.data_loss, rejections},
      max_connections_(options_.max_connections),
      handshake_timer_(io),
      admission_timer_(io),
      poller_(io),
      handshake_budget_(options_.max_buffered / 2) {
  if (options_.has_transport(Transport::tls))
    context_.sessions.tls = &certificates_.emplace(io, options_.tls).get_context();
}

ListenAddress TcpServer::add_listener(const ListenAddress& requested, InheritedSocket inherited) {
  return listeners_.emplace_back(io_, requested, std::move(inherited), options_, stalls_)
      .get_address();
}

void TcpServer::reserve_descriptors() {
  const size_t free_count = std::max(count_free_descriptors(), reserved_descriptor_count + 1);
  max_connections_ = std::min(options_.max_connections, free_count - reserved_descriptor_count);
}

bool TcpServer::is_ready() const {
  return !scheduler_.empty() || std::ranges::any_of(listeners_, &TcpListener::is_ready) ||
         (!deferred_connections_.empty() && !handshake_budget_.is_full());
}

void TcpServer::run_round() {
  for (TcpListener& listener : listeners_) {
    if (listener.is_ready()) serve_listener(listener);
  }
  if (!deferred_connections_.empty() && !handshake_budget_.is_full()) {
    scheduler_.enqueue_connection(deferred_connections_.back());
    deferred_connections_.pop_back();
  }
  scheduler_.run_round(
      [this](Entry* entry, uint64_t work_limit) { return run_turn(*entry, work_limit); });
}

void TcpServer::serve_listener(TcpListener& listener) {
  const AcceptStatus status = accept_connections(listener, max_accepts_per_round);
  if (status == AcceptStatus::drained) listener.await_connections();
  if (status != AcceptStatus::blocked) return;
  // A listener resumes whenever a connection closes, and the checks below visit all connections.
  if (listener.is_retry_pending()) return listener.pause_until_retry();
  const TopSender top_sender = estimate_top_sender();
  listener.pause_accepting(
      fmt::format("{} at {}; top client is {}", blocked_reason_,
                  format_count(connections_.size(), "connection"),
                  connections_.empty() ? "none" : top_sender.address.to_string()));
  if (top_sender.has_majority)
    close_idle_connections(top_sender.address, listener.get_backlog_size());
}

TcpServer::AcceptStatus TcpServer::accept_connections(TcpListener& listener, size_t max_count) {
  for (size_t accepted_count = 0; accepted_count < max_count; ++accepted_count) {
    if (connections_.size() >= max_connections_) {
      if (listener.get_backlog_size() == 0) return AcceptStatus::drained;
      blocked_reason_ = max_connections_ == options_.max_connections
                            ? fmt::format("--max-connections={} reached", max_connections_)
                            : "the limit on open files (ulimit -Hn) reached";
      return AcceptStatus::blocked;
    }
    std::error_code error;
    Endpoint peer;
    File socket = listener.accept_connection(peer, error);
    if (error) blocked_reason_ = error.message();
    if (!socket) return error ? AcceptStatus::blocked : AcceptStatus::drained;
    PeerInfo sender = PeerInfo::create_from_socket(peer, listener.get_address(), options_);
    if (!sender.proxy && !sender.is_allowed(options_)) {
      context_.rejections.add_count();
      continue;
    }
    Entry& entry = add_entry(std::move(socket), std::move(sender));
    await_connection(entry);
    if (const std::error_code poll_error =
            poller_.add_socket(entry.connection.get_socket(), &entry)) {
      blocked_reason_ =
          fmt::format("epoll: {}; see fs.epoll.max_user_watches", poll_error.message());
      entry.connection.drain_socket();
      connections_.pop_back();
      return AcceptStatus::blocked;
    }
  }
  return AcceptStatus::more_pending;
}

TcpServer::Entry& TcpServer::add_entry(File socket, PeerInfo sender) {
  Entry& entry = connections_.emplace_back(std::move(socket), context_, std::move(sender));
  entry.position = std::prev(connections_.end());
  return entry;
}

void TcpServer::adopt_connection(File socket, std::string_view state) {
  Entry& entry = add_entry(std::move(socket), {.local_address = {Transport::tcp}});
  Connection& connection = entry.connection;
  Session& session = connection.get_session();
  session.restore_state(state);
  if (!connection.is_open()) {
    session.finish_input("the connection was closed inside this line");
    context_.data_loss.report_loss(
        {.source = "sender " + connection.get_sender_address().to_string(),
         .unit = "event",
         .cause = "no descriptor was free to take over its connection; raise ulimit -Hn"});
    connections_.pop_back();
  } else if (!session.is_still_allowed() || poller_.add_socket(connection.get_socket(), &entry)) {
    log::write_rate_limited(
        "adopt",
        "closing the connection of {}, which this process cannot continue; see --allow and --proxy",
        session.get_sender().endpoint.to_string());
    connection.drain_socket();
    connections_.pop_back();
  } else {
    connection.mark_shared(poller_);
    await_connection(entry);
  }
}

void TcpServer::transfer_connections(const ConnectionSender& try_send) {
  for (Entry& entry : connections_) {
    Connection& connection = entry.connection;
    Session& session = connection.get_session();
    if (!connection.is_open() || !session.is_transferable()) continue;
    if (session.is_suspended()) session.resume_input();
    if (!try_send(session.get_sender().local_address, connection.get_socket(),
                  session.save_state()))
      continue;
    connection.mark_shared(poller_);
    connection.abandon_socket();
    enqueue_if_waiting(entry);
  }
}

TcpServer::TopSender TcpServer::estimate_top_sender() const {
  const size_t step = connections_.size() / connection_sample_size + 1;
  std::map<std::string_view, size_t> counts;
  TopSender top_sender;
  size_t top_count = 0;
  size_t index = 0;
  for (const Entry& entry : connections_) {
    if (index++ % step != 0) continue;
    const Address& address = entry.connection.get_sender_address();
    if (const size_t count = ++counts[address.get_bytes()]; count > top_count) {
      top_count = count;
      top_sender.address = address;
    }
  }
  top_sender.has_majority = top_count > 1 && top_count * step * 2 > connections_.size();
  return top_sender;
}

// Checking a connection takes a system call, so each call checks some, and moves them to the back.
void TcpServer::close_idle_connections(const Address& sender, size_t max_count) {
  const size_t check_count = std::min(connections_.size(), connection_sample_size);
  for (size_t index = 0; index < check_count && max_count > 0; ++index) {
    connections_.splice(connections_.end(), connections_, connections_.begin());
    Entry& entry = connections_.back();
    Connection& connection = entry.connection;
    if (!connection.is_open() || connection.get_sender_address() != sender ||
        connection.get_idle_duration() < options_.idle_timeout || connection.has_unread_input())
      continue;
    log::write_rate_limited("idle",
                            "closed a connection of {} after --idle-timeout={}, because that "
                            "sender has most of the connections and other clients are waiting",
                            sender.to_string(), format_duration(options_.idle_timeout));
    close_connection(entry, "the idle connection was closed inside this line");
    --max_count;
  }
}

void TcpServer::await_connection(Entry& entry) {
  if (entry.connection.get_session().is_handshaking()) {
    start_handshake_timer();
    has_handshake_activity_ = true;
  }
  entry.is_waiting = true;
  const bool is_writing = entry.connection.has_pending_output();
  if (std::exchange(entry.is_writing, is_writing) != is_writing)
    poller_.set_direction(entry.connection.get_socket(), &entry, is_writing);
}

// In any other state the entry gets a turn anyway, which reads all that has arrived by then.
void TcpServer::enqueue_if_waiting(Entry& entry) {
  if (std::exchange(entry.is_waiting, false)) scheduler_.enqueue_connection(&entry);
}

void TcpServer::close_connection(Entry& entry, std::string_view truncation_mark) {
  entry.connection.close_socket(truncation_mark);
  update_handshake_size(entry);
  enqueue_if_waiting(entry);
}

void TcpServer::poll_connections() {
  for (bool may_have_more = !connections_.empty(); may_have_more;) {
    const std::span<const epoll_event> events = poller_.poll_events();
    may_have_more = false;
    for (const epoll_event& event : events) {
      Entry& entry = *static_cast<Entry*>(event.data.ptr);
      if ((event.events & SocketPoller::hangup_or_urgent_events) != 0)
        entry.connection.read_until_drained();
      may_have_more |= entry.is_waiting && events.size() == SocketPoller::max_events;
      enqueue_if_waiting(entry);
    }
  }
}

double TcpServer::take_fill_ratio() {
  return static_cast<double>(std::exchange(context_.largest_read_size, 0)) / max_lingering_size;
}

TurnResult TcpServer::run_turn(Entry& entry, uint64_t work_limit) {
  Connection& connection = entry.connection;
  TurnResult result{.work = 1};
  if (connection.get_session().is_before_tls_handshake() && !make_handshake_room()) {
    deferred_connections_.push_back(&entry);
    start_admission_timer();
    return result;
  }
  if (connection.is_open()) {
    ++turn_count_;
    result = connection.run_turn(work_limit);
    update_handshake_size(entry);
    while (const auto excess_entry = handshake_budget_.find_excess_handshake())
      evict_handshake(**excess_entry);
    evict_largest_events();
  }
  if (!connection.is_open()) {
    connections_.erase(entry.position);
    for (TcpListener& listener : listeners_) listener.resume_accepting();
    return {.work = result.work};
  }
  if (!result.has_more_input) await_connection(entry);
  return result;
}

// Returns whether another handshake may start.
bool TcpServer::make_handshake_room() {
  while (handshake_budget_.is_full()) {
    const auto stalled_entry = handshake_budget_.find_stalled_handshake(
        Clock::now(), [](Entry* entry) { return entry->connection.has_unread_input(); });
    if (!stalled_entry) return false;
    evict_handshake(**stalled_entry);
  }
  return true;
}

void TcpServer::start_admission_timer() {
  if (std::exchange(is_admission_timer_running_, true)) return;
  admission_timer_.expires_after(admission_retry_delay);
  admission_timer_.async_wait([this](error_code) {
    is_admission_timer_running_ = false;
    if (deferred_connections_.empty()) return;
    scheduler_.enqueue_connection(deferred_connections_.back());
    deferred_connections_.pop_back();
    start_admission_timer();
  });
}

void TcpServer::update_handshake_size(Entry& entry) {
  const size_t size = entry.connection.get_session().get_handshake_size();
  if (size != std::exchange(entry.handshake_size, size))
    handshake_budget_.set_size(&entry, size, Clock::now());
}

void TcpServer::evict_handshake(Entry& entry) {
  log::write_rate_limited("handshake memory",
                          "closed {}: its TLS handshake is incomplete, and other clients need its "
                          "{} of --max-buffered={}",
                          entry.connection.get_session().get_sender().endpoint.to_string(),
                          format_count(entry.handshake_size, "byte"),
                          format_size(options_.max_buffered));
  context_.rejections.add_count();
  close_connection(entry, "the connection was closed inside this line");
}

// Incomplete events get the part of --max-buffered that handshakes and suspended sessions do not
// use. Beyond that, those above half the average size are evicted, down to three quarters of it.
void TcpServer::evict_largest_events() {
  const SessionContext& sessions = context_.sessions;
  const auto get_event_size = [&] { return sessions.pending_size - sessions.suspended_size; };
  const size_t other_size = handshake_budget_.get_total_size() + sessions.suspended_size;
  const size_t max_size =
      options_.max_buffered - std::min(other_size, options_.max_buffered / 4 * 3);
  if (get_event_size() <= max_size) return;
  const size_t average_size = get_event_size() / connections_.size();
  for (Entry& entry : connections_) {
    Session& session = entry.connection.get_session();
    if (session.get_pending_size() > average_size / 2) session.evict_pending_event();
    if (get_event_size() <= max_size / 4 * 3) break;
  }
}

// The timeout is counted in timer ticks, so a blocked stdout uses up only one tick of a client's
// timeout, however long it blocks. A client whose bytes this process has not read uses up none.
void TcpServer::start_handshake_timer() {
  if (std::exchange(is_handshake_timer_running_, true)) return;
  handshake_timer_.expires_after(options_.handshake_timeout / ticks_per_timeout);
  handshake_timer_.async_wait([this](error_code) {
    is_handshake_timer_running_ = false;
    for (Entry& entry : connections_) {
      Connection& connection = entry.connection;
      if (!connection.get_session().is_handshaking()) continue;
      if (connection.has_unread_input() || ++entry.handshake_tick_count <= ticks_per_timeout) {
        start_handshake_timer();
        continue;
      }
      connection.get_session().log_handshake_timeout();
      close_connection(entry);
    }
  });
}

void TcpServer::drain_sockets() {
  drain_connections();
  for (TcpListener& listener : listeners_) {
    if (listener.is_detached()) continue;
    // This repeats only at the connection limit. The bound ends it if clients keep connecting.
    size_t accepted_count = 0;
    while (accept_connections(listener, TcpListener::max_backlog_size) != AcceptStatus::drained &&
           !connections_.empty() && accepted_count < TcpListener::max_backlog_size) {
      accepted_count += connections_.size();
      drain_connections();
    }
    // A TLS client sends no event before its handshake.
    if (listener.get_backlog_size() > 0 && listener.get_address().transport == Transport::tcp) {
      context_.data_loss.report_loss(
          {.source = listener.get_address().to_string(),
           .unit = "event",
           .cause = "connections that had not been accepted were reset at the shutdown"});
    }
    listener.close_socket();
    drain_connections();
  }
}

void TcpServer::drain_connections() {
  for (; !connections_.empty(); connections_.pop_front())
    connections_.front().connection.drain_socket();
}

}  // namespace runnel::pp_listen
