#include "tools/pp-listen/server.hpp"

#include <csignal>
#include <ctime>
#include <list>
#include <utility>  // must precede Asio in Boost 1.74

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/signal_set.hpp>

#include "common/base/environment.hpp"
#include "common/base/filesystem.hpp"
#include "common/base/library_version.hpp"
#include "common/log/log.hpp"
#include "common/process/poller.hpp"
#include "common/process/wakeup_throttle.hpp"
#include "common/stream/source_driver.hpp"
#include "tools/pp-listen/takeover/connection_receiver.hpp"
#include "tools/pp-listen/transport/tcp_server.hpp"
#include "tools/pp-listen/transport/udp_listener.hpp"

namespace runnel::pp_listen {
namespace {

const LibraryVersion boost_version("Boost", []() -> std::string {
  return fmt::format("{}.{}", BOOST_VERSION / 100000, BOOST_VERSION / 100 % 1000);
});

// Data that a sender wrote just before the shutdown may still be in flight. So reading continues
// until all connections have been idle for `drain_idle_timeout`, up to `max_drain_duration`.
constexpr Duration drain_idle_timeout{100};
constexpr Duration max_drain_duration{2000};

constexpr MetricDescriptor connections_metric{"connections", "Open TCP and TLS connections"};
constexpr MetricDescriptor lost_datagrams_metric{
    "datagrams_lost_total", "Datagrams that the kernel dropped from a full buffer"};
constexpr MetricDescriptor rejections_metric{
    "rejections_total", "Connections and datagrams that were refused before any event"};

// Unwinds from the middle of a read to Server::run_event_loop(), so that no further record is
// written. This needs no check in the framing loops.
struct CountReached : Error {
  CountReached() : Error(ExitCode::ok, "reached --count") {}
};

// Wakes the Asio loop at a shutdown request, and makes it throw BrokenPipeError once stdout has no
// reader. Asio watches a Poller instead of stdout itself, because it would set O_NONBLOCK on
// stdout, which also affects the other processes that share it.
class ShutdownWatcher {
 public:
  ShutdownWatcher(asio::io_context& io, const ShutdownToken& shutdown) : descriptor_(io) {
    poller_.watch_shutdown(shutdown);
    poller_.watch_stdout();
    descriptor_.assign(poller_.get_descriptor());
    descriptor_.async_wait(asio::posix::descriptor_base::wait_read,
                           [this](error_code) { poller_.poll_events(); });
  }
  ShutdownWatcher(const ShutdownWatcher&) = delete;
  ~ShutdownWatcher() { descriptor_.release(); }  // `poller_` closes the descriptor

 private:
  Poller poller_;
  asio::posix::stream_descriptor descriptor_;
};

// A later stage that fails at its start closes the pipe. This then throws BrokenPipeError, before a
// healthy predecessor is stopped.
void wait_for_later_stages() {
  constexpr Duration startup_duration{300};
  Poller poller;
  poller.watch_stdout();
  poller.wait_until(Clock::now() + startup_duration);
}

class Server final : public Source {
 public:
  Server(StageContext& context, const ListenOptions& options)
      : context_(context),
        options_(options),
        shutdown_(context.shutdown),
        counters_(context.counters),
        data_loss_(context.data_loss),
        open_connections_(context.metrics.register_gauge(connections_metric)),
        lost_datagrams_(context.metrics.register_counter(lost_datagrams_metric)),
        rejections_(context.metrics.register_counter(rejections_metric)),
        driver_(context, *this, options.output, SourceDriver::OutputMode::blocking),
        builder_(options, [this](const Record& record) { write_record(record); }),
        tcp_server_(io_, context, builder_, rejections_) {}

  void run_event_loop() {
    // A successor must not fail because of this file once its predecessor has stopped.
    if ((context_.is_check_only || options_.takes_over) && options_.port_file)
      check_replaceable_file(*options_.port_file);
    context_.exit_if_check_only();
    install_sighup_handler();
    open_listeners();
    if (!options_.limits.count) driver_.enable_linger(options_.linger);
    if (options_.limits.timeout) timeout_deadline_ = Clock::now() + *options_.limits.timeout;
    try {
      driver_.run_event_loop();
      release_shared_sockets();
      drain_connections();
    } catch (const CountReached&) {
      log::debug("reached --count={}", counters_.get_passed_count());
    }
    open_connections_.set_value(0);
    offer_.reset();
    drop_monitor_.reset();
    driver_.finish_output();
    log::debug("{} sent no event",
               format_count(tcp_server_.get_empty_connection_count(), "connection"));
  }

  // Asio does the waiting, so the driver gets no WaitRequest.
  std::optional<WaitRequest> read_input() override {
    run_iteration(timeout_deadline_);
    return std::nullopt;
  }

  bool is_done() override {
    return timeout_deadline_ != never && Clock::now() >= timeout_deadline_;
  }

 private:
  bool has_ready_input() const {
    return tcp_server_.is_ready() || std::ranges::any_of(udp_listeners_, &UdpListener::is_ready);
  }

  // Gives each ready UDP port a turn, and then TCP its rounds. If no socket is ready, it first
  // lingers, or waits for one until `deadline`.
  void run_iteration(Clock::time_point deadline) {
    open_connections_.set_value(tcp_server_.get_connection_count());
    if (linger_.is_in_round() && !has_ready_input()) end_round();
    // At the limit, a delayed read would keep a slot from a waiting client.
    if (Clock::now() >= linger_.get_next_round_time() || tcp_server_.is_at_limit()) {
      begin_round(deadline);
    } else if (has_ready_input()) {
      io_.poll();
    } else {
      wait_while_lingering(std::min(deadline, linger_.get_next_round_time()));
    }
    // A new client must not wait in the kernel's backlog, which may be short.
    if (!linger_.is_in_round() && tcp_server_.is_ready()) begin_round(deadline);
    const uint64_t round_count = udp_priority_.count_tcp_rounds(run_udp_turns());
    for (uint64_t round = 0; round < round_count; ++round) tcp_server_.run_round();
  }

  // Polls all sockets. With nothing to do, it flushes the output and waits until `deadline`.
  void begin_round(Clock::time_point deadline) {
    const bool has_run_handlers = io_.poll() > 0;
    tcp_server_.poll_connections();
    // Datagrams that were read while lingering belong to this round.
    if (!std::exchange(has_lingering_datagrams_, false) && !has_run_handlers &&
        !has_ready_input()) {
      driver_.get_output().flush_buffer();
      tcp_server_.request_wakeup();
      wait_for_handler(deadline);
      tcp_server_.poll_connections();
    }
    linger_.begin_round(Clock::now());
  }

  void end_round() {
    driver_.end_round(tcp_server_.take_fill_ratio());
    // A TLS client waits for each response of its handshake.
    if (tcp_server_.take_handshake_activity()) linger_.shorten_delay();
    if (Clock::now() < linger_.get_next_round_time()) driver_.get_output().flush_buffer();
  }

  // TCP senders can wait, but a UDP port is read before a sudden flood can fill its buffer.
  void wait_while_lingering(Clock::time_point deadline) {
    if (!udp_listeners_.empty()) {
      const Clock::time_point sleep_end = std::min(deadline, Clock::now() + max_udp_pause_);
      if (max_udp_pause_ > Duration::zero())
        shutdown_.wait_for_descriptor(-1, sleep_end, ShutdownPhase::pipeline);
      if (io_.poll() > 0) return;
    }
    wait_for_handler(deadline);
  }

  TurnResult run_udp_turns() {
    TurnResult total;
    for (UdpListener& listener : udp_listeners_) {
      if (!listener.is_ready()) continue;
      const TurnResult result = listener.run_turn();
      has_lingering_datagrams_ |= !linger_.is_in_round();
      total.work += result.work;
      total.has_more_input |= result.has_more_input;
    }
    return total;
  }

  // Runs one Asio handler unless `deadline` passes first.
  void wait_for_handler(Clock::time_point deadline) {
    const auto sleep_start = Clock::now();
    throttle_.throttle_wakeups();
    deadline == never ? io_.run_one() : io_.run_one_until(deadline);
    sleep_duration_ += Clock::now() - sleep_start;
  }

  // Returns the time spent waiting for input plus the CPU time: a clock that does not advance while
  // a write to stdout is blocked.
  Clock::duration get_unblocked_time() const {
    return sleep_duration_ + Duration(std::clock() * 1000 / CLOCKS_PER_SEC);
  }

  // With a tls: port, SIGHUP reloads the certificates. Otherwise it requests a shutdown, unless the
  // process started with SIGHUP ignored, as under nohup.
  void install_sighup_handler() {
    if (!options_.has_transport(Transport::tls) && std::signal(SIGHUP, SIG_IGN) == SIG_IGN) return;
    sighup_signals_.add(SIGHUP);
    await_sighup();
  }

  void await_sighup() {
    sighup_signals_.async_wait([this](error_code, int /*signal*/) {
      if (options_.has_transport(Transport::tls)) {
        tcp_server_.reload_certificates();
      } else if (!shutdown_.is_requested()) {
        std::raise(SIGTERM);  // its handler also starts the timer of --stop-timeout
      }
      await_sighup();
    });
  }

  ListenAddress open_listener(const ListenAddress& requested, InheritedSocket inherited) {
    if (requested.transport != Transport::udp)
      return tcp_server_.add_listener(requested, std::move(inherited));
    const UdpListener& listener =
        udp_listeners_.emplace_back(io_, requested, std::move(inherited), builder_, rejections_);
    max_udp_pause_ = std::min(max_udp_pause_, listener.get_max_pause());
    return listener.get_address();
  }

  void start_drop_monitor() {
    std::vector<UdpDropMonitor::Socket> sockets;
    for (UdpListener& listener : udp_listeners_) sockets.push_back(listener.describe_socket());
    if (!sockets.empty()) drop_monitor_.emplace(data_loss_, lost_datagrams_, std::move(sockets));
  }

  void open_listeners() {
    raise_descriptor_limit();
    InheritedSockets inherited;
    inherited.add_activated_sockets();
    std::vector<Predecessor> predecessors;
    if (options_.takes_over)
      predecessors = Predecessor::request_ports(options_.addresses, inherited);
    std::string port_numbers;
    for (const ListenAddress& requested : options_.addresses) {
      const ListenAddress bound = open_listener(requested, inherited.take_socket(requested));
      port_numbers += fmt::format("{}\n", bound.endpoint.port);
      log::info("listening on {}", bound.to_string());
    }
    inherited.log_unused_sockets();
    start_drop_monitor();
    tcp_server_.reserve_descriptors();
    if (!predecessors.empty()) wait_for_later_stages();
    for (Predecessor& predecessor : predecessors) {
      predecessor.confirm_takeover();
      receivers_.emplace_back(io_, std::move(predecessor), tcp_server_);
    }
    std::vector<TakeoverOffer::Port> ports;
    visit_listeners([&](auto& listener) {
      ports.push_back(
          {listener.get_address(), listener.get_descriptor(), listener.is_persistent()});
    });
    // The successor reports the later drops, even while this process is blocked.
    offer_.emplace(context_, std::move(ports), [this](int descriptor) {
      if (drop_monitor_) drop_monitor_->remove_socket(descriptor);
    });
    if (options_.port_file) replace_file(*options_.port_file, port_numbers);
  }

  void visit_listeners(const auto& visit) {
    for (TcpListener& listener : tcp_server_.get_listeners()) visit(listener);
    for (UdpListener& listener : udp_listeners_) visit(listener);
  }

  // At a stop. A port that systemd or a successor has stays open, and is not drained.
  void release_shared_sockets() {
    std::optional<Successor> successor = offer_->withdraw_offer();
    visit_listeners([&](auto& listener) {
      if (listener.is_persistent() ||
          (successor && successor->has_taken_port(listener.get_address())))
        listener.detach_socket();
    });
    const auto transfer_connections = [&] {
      if (!successor) return;
      driver_.get_output().flush_buffer();
      tcp_server_.transfer_connections([&](const auto& address, const File& socket, auto state) {
        return successor->try_send_connection(address, socket, state);
      });
    };
    transfer_connections();
    for (ConnectionReceiver& receiver : receivers_) {
      receiver.receive_remaining_connections(successor.has_value());
      transfer_connections();
    }
    if (!successor) return;
    successor->finish_transfer();
    log::info("stopping, because pp-listen ({}) has taken over", successor->get_pid());
  }

  void write_record(const Record& record) {
    driver_.get_output().write_new_record(record);
    if (counters_.get_passed_count() == options_.limits.count) throw CountReached();
  }

  void drain_connections() {
    const auto has_clients = [this] {
      return tcp_server_.get_connection_count() > 0 || tcp_server_.is_at_limit();
    };
    linger_ = Linger();
    const auto deadline = get_unblocked_time() + max_drain_duration;
    auto idle_since = get_unblocked_time();
    run_iteration(Clock::now());  // accepts the clients that are waiting
    while (has_clients() &&
           get_unblocked_time() < std::min(deadline, idle_since + drain_idle_timeout) &&
           !shutdown_.is_past_deadline(ShutdownPhase::pipeline)) {
      const uint64_t turn_count = tcp_server_.get_turn_count();
      run_iteration(Clock::now() + drain_idle_timeout);
      if (tcp_server_.get_turn_count() != turn_count) idle_since = get_unblocked_time();
    }
    if (has_clients() && get_unblocked_time() < idle_since + drain_idle_timeout) {
      log::warning("closing {} at the shutdown deadline while data is still arriving",
                   format_count(tcp_server_.get_connection_count(), "connection"));
    }
    for (UdpListener& listener : udp_listeners_) listener.drain_socket();
    tcp_server_.drain_sockets();
  }

  StageContext& context_;
  const ListenOptions& options_;
  const ShutdownToken& shutdown_;
  const RecordCounters& counters_;
  DataLossReporter& data_loss_;
  Gauge& open_connections_;
  Counter& lost_datagrams_;
  Counter& rejections_;
  SourceDriver driver_;
  Linger& linger_ = driver_.get_linger();
  RecordBuilder builder_;
  asio::io_context io_{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE};  // one thread, so no locks
  ShutdownWatcher shutdown_watcher_{io_, shutdown_};
  asio::signal_set sighup_signals_{io_};
  WakeupThrottle throttle_;
  Clock::time_point timeout_deadline_ = never;
  Clock::duration sleep_duration_{};
  TcpServer tcp_server_;
  std::list<UdpListener> udp_listeners_;
  Duration max_udp_pause_ = Duration::max();
  bool has_lingering_datagrams_ = false;
  UdpPriority udp_priority_;
  std::optional<UdpDropMonitor> drop_monitor_;
  std::list<ConnectionReceiver> receivers_;
  std::optional<TakeoverOffer> offer_;  // last, because it refers to the sockets of the listeners
};

}  // namespace

void run_server(StageContext& context, const ListenOptions& options) {
  Server(context, options).run_event_loop();
}

}  // namespace runnel::pp_listen
