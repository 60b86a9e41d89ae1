#include "common/control/control_protocol.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "common/base/error.hpp"
#include "common/base/filesystem.hpp"
#include "common/base/text.hpp"
#include "common/metrics/prometheus.hpp"

namespace runnel::control {
namespace {

// Root also reads the stages of other users, which may send anything.
constexpr size_t max_status_size = 256 * mebibyte;
constexpr size_t max_description_size = 2000;

std::optional<MetricSample> parse_sample(const Message& message) {
  if (message.size() < 4 || message.size() % 2 != 0 || !is_prometheus_name(message[1]))
    return std::nullopt;
  MetricSample sample{message[1], message[2]};
  const std::string& value = message[3];
  if (std::from_chars(value.data(), value.data() + value.size(), sample.value).ec != std::errc())
    return std::nullopt;
  for (size_t index = 4; index < message.size(); index += 2) {
    if (!is_prometheus_name(message[index])) return std::nullopt;
    sample.labels.emplace_back(message[index], message[index + 1]);
  }
  return sample;
}

}  // namespace

std::string encode_message(const Message& message) {
  std::string packet;
  for (const std::string& field : message) packet += fmt::format("{}:{}", field.size(), field);
  return packet;
}

Message decode_message(std::string_view packet) {
  Message message;
  while (!packet.empty()) {
    const auto size = parse_integer<size_t>(take_digits(packet, SIZE_MAX));
    if (!size || !consume_prefix(packet, ":") || *size > packet.size()) return {};
    message.emplace_back(packet.substr(0, *size));
    packet.remove_prefix(*size);
  }
  return message;
}

std::optional<double> StageStatus::find_metric(std::string_view name) const {
  const auto found = std::ranges::find_if(samples, [&](const MetricSample& sample) {
    return sample.name == name && sample.labels.empty();
  });
  return found == samples.end() ? std::nullopt : std::optional(found->value);
}

void send_status(const PacketSocket& socket, const StageStatus& status) {
  std::vector<Message> messages{{"stage", status.tool, status.reads_stdin ? "stdin" : ""}};
  for (const Wait& wait : status.waits) {
    messages.push_back({"wait", std::to_string(wait.duration.count()),
                        wait.description.substr(0, max_description_size),
                        wait.is_blocking ? "blocking" : ""});
  }
  for (const MetricSample& sample : status.samples) {
    Message& message = messages.emplace_back(
        Message{"metric", sample.name, sample.help, fmt::to_string(sample.value)});
    for (const auto& [name, value] : sample.labels) message.insert(message.end(), {name, value});
  }
  messages.push_back({"end"});
  for (const Message& message : messages) {
    if (!send_message(socket, message)) return;
  }
}

std::optional<StageStatus> receive_status(const PacketSocket& socket, Clock::time_point deadline) {
  StageStatus status;
  for (size_t total_size = 0; total_size < max_status_size;) {
    socket.set_timeout(std::chrono::ceil<Duration>(deadline - Clock::now()));
    const std::string packet = socket.receive_packet(max_packet_size);
    total_size += packet.size() + sizeof(MetricSample);
    const Message message = decode_message(packet);
    if (message.empty() || Clock::now() > deadline + std::chrono::seconds(1)) break;
    if (message[0] == "end") return status;
    if (message[0] == "stage" && message.size() >= 3) {
      status.tool = message[1];
      status.reads_stdin = !message[2].empty();
    } else if (message[0] == "wait" && message.size() >= 4) {
      status.waits.push_back({message[2], Duration(parse_integer<uint64_t>(message[1]).value_or(0)),
                              !message[3].empty()});
    } else if (auto sample = message[0] == "metric" ? parse_sample(message) : std::nullopt) {
      status.samples.push_back(std::move(*sample));
    }
  }
  return std::nullopt;
}

std::vector<PacketSocket> connect_to_stages() {
  const std::string socket_table = read_file("/proc/net/unix", SIZE_MAX);
  std::set<std::string_view> names;  // an accepted connection repeats the name of its listener
  for (const std::string_view line : split_text(socket_table, '\n')) {
    const std::string_view name = line.substr(line.rfind(' ') + 1);
    if (name.starts_with(socket_prefix)) names.insert(name);
  }
  std::vector<PacketSocket> stages;
  for (const std::string_view name : names) {
    auto stage = PacketSocket::connect_to_name(name, SOCK_NONBLOCK);
    if (stage && stage->get_peer_pid() != 0 && stage->get_peer_pid() != ::getpid() &&
        (::geteuid() == 0 || ::geteuid() == stage->get_peer_user())) {
      stages.push_back(std::move(*stage));
    }
  }
  return stages;
}

std::string read_process_file(pid_t pid, std::string_view name) {
  try {
    return read_file(fmt::format("/proc/{}/{}", pid, name), mebibyte);
  } catch (const FatalError&) {
    return {};
  }
}

std::string read_process_name(pid_t pid) {
  return std::string(trim_whitespace(read_process_file(pid, "comm")));
}

}  // namespace runnel::control
