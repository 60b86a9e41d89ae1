#include "common/delivery/path_probe.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <map>

#include "common/base/checksum.hpp"
#include "common/base/text.hpp"
#include "common/delivery/ack_socket.hpp"
#include "common/log/log.hpp"
#include "common/process/poller.hpp"
#include "common/process/retry_policy.hpp"

namespace runnel {
namespace {

constexpr Duration probe_timeout{1000};
constexpr Duration probe_exit_timeout{2000};
constexpr RetryPolicy probe_retry_policy{Duration(20), std::chrono::seconds(10)};

// `result` and `status` come from stat(2). Returns nullopt unless they describe a pipe.
std::optional<uint32_t> derive_pipe_address(int result, const struct stat& status) {
  if (result != 0 || !S_ISFIFO(status.st_mode)) return std::nullopt;
  return static_cast<uint32_t>(
      compute_checksum(fmt::format("pipe {} {}", status.st_dev, status.st_ino)));
}

std::optional<uint32_t> get_pipe_address(int descriptor) {
  struct stat status{};
  return derive_pipe_address(::fstat(descriptor, &status), status);
}

std::optional<uint32_t> get_pipe_address(const std::filesystem::path& path) {
  struct stat status{};
  return derive_pipe_address(::stat(path.c_str(), &status), status);
}

// Any other process could be a sink that is not listening yet, or a shell about to execute one.
bool is_known_filter(const std::filesystem::path& process) {
  constexpr auto names = std::to_array<std::string_view>(
      {"ev-check", "ev-edit", "ev-grep", "ev-limit", "ev-lookup", "ev-mask", "ev-stats",
       "tag-origin", "ts-extract", "jq", "grep", "sed", "awk", "cat", "tee", "pv", "python3"});
  std::string name;
  std::getline(std::ifstream(process / "comm"), name);
  return std::ranges::find(names, name) != names.end();
}

// Returns the stdout pipe of each known filter, keyed by its stdin pipe.
std::multimap<uint32_t, uint32_t> list_pipe_links() {
  std::multimap<uint32_t, uint32_t> links;
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    if (!is_digit(process.path().filename().native().front())) continue;
    const auto input = get_pipe_address(process.path() / "fd/0");
    const auto output = input ? get_pipe_address(process.path() / "fd/1") : std::nullopt;
    if (output && is_known_filter(process.path())) links.emplace(*input, *output);
  }
  return links;
}

// Returns a connection to the nearest listener downstream of the pipe `address`. A pipe that leads
// to several is not followed.
std::optional<AckSocket> connect_downstream(uint32_t address) {
  if (auto socket = AckSocket::connect_to_source(address)) return socket;
  std::multimap<uint32_t, uint32_t> links = list_pipe_links();
  for (;;) {
    std::set<uint32_t> outputs;
    for (auto link = links.find(address); link != links.end(); link = links.find(address))
      outputs.insert(links.extract(link).mapped());
    if (outputs.size() != 1) return std::nullopt;
    address = *outputs.begin();
    if (auto socket = AckSocket::connect_to_source(address)) return socket;
  }
}

// Returns whether a listener has received `probes`.
bool send_probes(uint32_t address, std::span<const ack_protocol::Message> probes) {
  try {
    const std::optional<AckSocket> socket = connect_downstream(address);
    if (!socket) return false;
    socket->send_packet(ack_protocol::encode_hello());
    socket->send_packet(ack_protocol::encode_packets(probes).front());
    wait_until_readable(socket->get_descriptor(), Clock::now() + probe_timeout);
    return true;
  } catch (const std::exception& error) {
    log::debug("cannot look for the sink after stdout: {}", error.what());
    return false;
  }
}

}  // namespace

File listen_for_path_probes() {
  const auto address = get_pipe_address(STDIN_FILENO);
  return address ? AckSocket::listen_on_address(*address) : File();
}

void accept_path_probes(const File& listener,
                        const std::function<void(const ack_protocol::PathProbe&)>& handle_probe) {
  using namespace ack_protocol;
  const std::optional<AckSocket> socket = AckSocket::accept_peer(listener);
  if (!socket || detect_version(socket->receive_packet()) != current_version) return;
  for (const Message& message :
       decode_packet(socket->receive_packet()).value_or(std::vector<Message>())) {
    if (const auto* probe = std::get_if<PathProbe>(&message)) handle_probe(*probe);
  }
}

PathProber::~PathProber() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    exit_deadline_ = Clock::now() + probe_exit_timeout;
  }
  state_changed_.notify_one();
  thread_.join();
}

void PathProber::add_probe(uint32_t source_address, uint64_t filter_id) {
  if (!added_probes_.emplace(source_address, filter_id).second) return;
  if (!thread_.joinable()) thread_ = std::thread([this] { run_send_loop(); });
  const std::scoped_lock lock(mutex_);
  pending_probes_.emplace_back(ack_protocol::PathProbe{source_address, filter_id});
  state_changed_.notify_one();
}

void PathProber::run_send_loop() {
  const auto address = get_pipe_address(STDOUT_FILENO);
  if (!address) return;
  std::unique_lock lock(mutex_);
  for (uint64_t failure_count = 0; Clock::now() < exit_deadline_;) {
    state_changed_.wait(lock,
                        [this] { return !pending_probes_.empty() || exit_deadline_ != never; });
    if (pending_probes_.empty()) return;
    const std::vector<ack_protocol::Message> probes = pending_probes_;
    lock.unlock();
    const bool is_sent = send_probes(*address, probes);
    lock.lock();
    if (is_sent) {
      pending_probes_.erase(pending_probes_.begin(), pending_probes_.begin() + std::ssize(probes));
    } else {
      const Duration delay = probe_retry_policy.get_delay(++failure_count);
      state_changed_.wait_until(lock, std::min(Clock::now() + delay, exit_deadline_));
    }
  }
}

}  // namespace runnel
