#include "tools/ev-ps/snapshot.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "common/base/error.hpp"
#include "common/base/filesystem.hpp"
#include "common/base/text.hpp"

namespace runnel::ev_ps {
namespace {

using control::read_process_file;
using Processes = std::map<pid_t, Stage>;

// kafka-get takes over a second for its lag while a broker is down.
constexpr Duration status_timeout = std::chrono::seconds(4);

std::string format_descriptor_path(pid_t pid, int descriptor) {
  return fmt::format("/proc/{}/fd/{}", pid, descriptor);
}

// stat(2) would block on a file whose network mount is down, so only the link is read.
uint64_t read_pipe_inode(pid_t pid, int descriptor) {
  std::error_code ignored;
  const std::string link =
      std::filesystem::read_symlink(format_descriptor_path(pid, descriptor), ignored);
  std::string_view text = link;
  if (!consume_prefix(text, "pipe:[")) return 0;
  return parse_integer<uint64_t>(take_digits(text, SIZE_MAX)).value_or(0);
}

// Returns nullopt for a process that has exited. The fields are those of proc_pid_stat(5).
std::optional<Stage> read_process(pid_t pid) {
  const std::string text = read_process_file(pid, "stat");
  const size_t name_end = text.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  const size_t name_begin = text.find('(') + 1;
  const auto fields = split_text(std::string_view(text).substr(name_end + 2), ' ');
  if (fields.size() < 13 || fields[0] == "Z" || fields[0] == "X") return std::nullopt;
  const auto ticks = parse_integer<uint64_t>(fields[11]).value_or(0) +
                     parse_integer<uint64_t>(fields[12]).value_or(0);
  return Stage{
      .pid = pid,
      .parent_pid = parse_integer<pid_t>(fields[1]).value_or(0),
      .name = text.substr(name_begin, name_end - name_begin),
      .is_stopped = fields[0] == "T",
      .input_pipe = read_pipe_inode(pid, STDIN_FILENO),
      .output_pipe = read_pipe_inode(pid, STDOUT_FILENO),
      .cpu_seconds = static_cast<double>(ticks) / static_cast<double>(::sysconf(_SC_CLK_TCK))};
}

Processes read_processes() {
  Processes processes;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto pid = parse_integer<pid_t>(entry.path().filename().native());
    if (auto process = pid ? read_process(*pid) : std::nullopt)
      processes.emplace(*pid, std::move(*process));
  }
  return processes;
}

// All requests are sent first, so that the stages answer concurrently.
void query_stages(const std::vector<PacketSocket>& sockets, Processes& processes) {
  std::vector<std::pair<const PacketSocket*, Stage*>> queries;
  for (const PacketSocket& socket : sockets) {
    const auto entry = processes.find(socket.get_peer_pid());
    if (entry == processes.end()) continue;
    entry->second.has_control_socket = true;
    if (entry->second.is_stopped) continue;
    control::send_message(socket, {std::string(control::status_request)});
    queries.emplace_back(&socket, &entry->second);
  }
  const Clock::time_point deadline = Clock::now() + status_timeout;
  for (const auto& [socket, stage] : queries) {
    stage->status =
        control::receive_status(*socket, std::max(deadline, Clock::now() + Duration(500)));
    // A stage that has closed the connection in time is exiting, or has too many clients.
    stage->has_control_socket = stage->status || Clock::now() >= deadline;
  }
}

std::optional<double> read_total_read_size(pid_t pid) {
  const std::string text = read_process_file(pid, "io");
  std::string_view remaining = text;
  if (!consume_prefix(remaining, "rchar: ")) return std::nullopt;
  return parse_integer<uint64_t>(take_digits(remaining, SIZE_MAX));
}

// The pipe gets a second reader for a moment, which reads nothing.
void measure_input_pipe(Stage& stage) {
  if (stage.input_pipe == 0 || (stage.status && !stage.status->reads_stdin)) return;
  const std::string path = format_descriptor_path(stage.pid, STDIN_FILENO);
  const File pipe(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC), path);
  const int capacity = ::fcntl(pipe.get_descriptor(), F_GETPIPE_SZ);
  const std::optional<double> read_size = read_total_read_size(stage.pid);
  int unread_size = 0;
  if (capacity <= 0 || ::ioctl(pipe.get_descriptor(), FIONREAD, &unread_size) != 0) return;
  stage.unread_size = unread_size;
  stage.read_size = read_size;
  stage.is_input_full = unread_size >= capacity / 2;
}

// Returns the system service that has the process, such as "runnel@ingest".
std::string read_unit_name(pid_t pid) {
  const std::string text = read_process_file(pid, "cgroup");
  for (std::string_view line : split_text(text, '\n')) {
    constexpr std::string_view suffix = ".service";
    if (!line.ends_with(suffix) || (!line.starts_with("0::") && line.find("systemd:") == line.npos))
      continue;
    line.remove_suffix(suffix.size());
    return std::string(line.substr(line.rfind('/') + 1));
  }
  return {};
}

bool is_selected(pid_t pid, const std::vector<pid_t>& pids, const Processes& processes) {
  for (size_t depth = 0; depth < processes.size() && processes.contains(pid); ++depth) {
    if (std::ranges::count(pids, pid) > 0) return true;
    pid = processes.at(pid).parent_pid;
  }
  return pids.empty();
}

}  // namespace

std::vector<Pipeline> take_snapshot(const std::vector<pid_t>& pids) {
  const std::vector<PacketSocket> sockets = control::connect_to_stages();
  Processes processes = read_processes();
  query_stages(sockets, processes);
  std::vector<Stage> stages;
  stages.reserve(processes.size());
  for (const auto& [pid, process] : processes) stages.push_back(process);
  std::vector<Pipeline> pipelines = build_pipelines(stages);
  std::erase_if(pipelines, [&](const Pipeline& pipeline) {
    return std::ranges::none_of(pipeline.stages, [&](const Stage& stage) {
      return is_selected(stage.pid, pids, processes);
    });
  });
  for (Pipeline& pipeline : pipelines) {
    pipeline.unit = read_unit_name(pipeline.stages.front().pid);
    for (Stage& stage : pipeline.stages) measure_input_pipe(stage);
  }
  return pipelines;
}

}  // namespace runnel::ev_ps
