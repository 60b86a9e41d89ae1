// Sends lines at a steady rate from many clients, with one write for each line.
//
// Usage: paced-sender tcp|udp|tls|file|cri TARGET CLIENT_COUNT RATE [ADDRESS FILE]...
//
// TARGET is a loopback port, or for `file` and `cri` a directory of logs. The files take turns, and
// each line goes to a client with the address of its file. First each client sends one line. The
// program then prints "ready", and after a line on stdin sends the others from random clients. At
// the end it prints their send times, in seconds since the epoch. The clients stay open until stdin
// ends.
#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/chrono.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>

#include <fstream>
#include <iostream>
#include <random>
#include <span>
#include <vector>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/unique_handle.hpp"

namespace runnel {
namespace {

using WallClock = std::chrono::system_clock;

struct Target {
  std::string transport;
  std::string port_or_directory;
};

class Client {
 public:
  Client(const Target& target, const char* address, size_t index)
      : has_cri_prefix_(target.transport == "cri") {
    if (has_cri_prefix_ || target.transport == "file") {
      file_ = File(fmt::format("{}/{}.log", target.port_or_directory, index),
                   O_WRONLY | O_CREAT | O_APPEND);
      return;
    }
    connect_socket(target, address);
    if (target.transport == "tls") start_tls();
  }

  void send_line(const std::string& line) {
    if (has_cri_prefix_) {
      const int64_t nanoseconds =
          std::chrono::nanoseconds(WallClock::now().time_since_epoch()).count();
      file_.write_bytes(fmt::format("{:%FT%T}.{:09}Z stdout F {}",
                                    fmt::gmtime(nanoseconds / std::nano::den),
                                    nanoseconds % std::nano::den, line));
    } else if (!tls_) {
      file_.write_bytes(line);
    } else if (::SSL_write(tls_.get(), line.data(), static_cast<int>(line.size())) <= 0) {
      throw FatalError("cannot write to a TLS connection");
    }
  }

 private:
  void connect_socket(const Target& target, const char* address) {
    const bool is_udp = target.transport == "udp";
    file_ = File(::socket(AF_INET, is_udp ? SOCK_DGRAM : SOCK_STREAM, 0), "a socket");
    const int descriptor = file_.get_descriptor();
    const int enabled = 1;
    if (!is_udp) ::setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled);
    const sockaddr_in local{.sin_family = AF_INET, .sin_addr = {::inet_addr(address)}};
    const sockaddr_in remote{
        .sin_family = AF_INET,
        .sin_port = htons(static_cast<uint16_t>(std::stoi(target.port_or_directory))),
        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (::bind(descriptor, reinterpret_cast<const sockaddr*>(&local), sizeof local) != 0 ||
        ::connect(descriptor, reinterpret_cast<const sockaddr*>(&remote), sizeof remote) != 0) {
      throw_system_error("cannot connect from {} to port {}", address, target.port_or_directory);
    }
  }

  void start_tls() {
    static const UniqueHandle<SSL_CTX, ::SSL_CTX_free> context(
        ::SSL_CTX_new(::TLS_client_method()));
    tls_.reset(::SSL_new(context.get()));
    ::SSL_set_fd(tls_.get(), file_.get_descriptor());
    if (::SSL_connect(tls_.get()) != 1) throw FatalError("the TLS handshake failed");
  }

  bool has_cri_prefix_;
  File file_;
  UniqueHandle<SSL, ::SSL_free> tls_;
};

// The clients of one address.
struct ClientGroup {
  // Returns "" at the end of the input.
  std::string read_line() {
    std::string line;
    return std::getline(input, line) ? line + '\n' : "";
  }

  std::ifstream input;
  std::vector<Client> clients;
};

// Returns the send times. It busy-waits, because sleeping would send in bursts.
std::vector<WallClock::time_point> send_lines(std::vector<ClientGroup>& groups, size_t first_index,
                                              double rate) {
  std::vector<WallClock::time_point> send_times;
  std::minstd_rand generator(static_cast<uint32_t>(groups.size()));
  const WallClock::time_point start_time = WallClock::now();
  for (size_t index = first_index;; ++index) {
    ClientGroup& group = groups[index % groups.size()];
    const std::string line = group.read_line();
    if (line.empty()) return send_times;
    const std::chrono::duration<double> offset(static_cast<double>(send_times.size()) / rate);
    while (WallClock::now() - start_time < offset) {
    }
    send_times.push_back(WallClock::now());
    group.clients[generator() % group.clients.size()].send_line(line);
  }
}

void run_sender(std::span<char*> arguments) {
  if (arguments.size() < 6) throw FatalError("expected at least 6 arguments");
  raise_descriptor_limit();
  const Target target{arguments[0], arguments[1]};
  const std::span<char*> inputs = arguments.subspan(4);
  std::vector<ClientGroup> groups(inputs.size() / 2);
  const size_t client_count = std::stoul(arguments[2]);
  for (size_t index = 0; index < client_count; ++index) {
    const size_t group_index = index % groups.size();
    ClientGroup& group = groups[group_index];
    if (index == group_index) group.input.open(inputs[2 * index + 1]);
    group.clients.emplace_back(target, inputs[2 * group_index], index).send_line(group.read_line());
  }
  std::cout << "ready\n" << std::flush;
  std::string line;
  std::getline(std::cin, line);
  std::string report;
  for (const WallClock::time_point time : send_lines(groups, client_count, std::stod(arguments[3])))
    report += fmt::format("{} ", std::chrono::duration<double>(time.time_since_epoch()).count());
  std::cout << report << '\n' << std::flush;
  std::getline(std::cin, line);
}

}  // namespace
}  // namespace runnel

int main(int argc, char** argv) try {
  runnel::run_sender({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::cerr << "paced-sender: " << error.what() << '\n';
  return 1;
}
