// What ev-ps knows about running pipelines, and how it orders processes into them. It has no I/O.
// It never holds a command line or an environment, so no output can contain a secret from those.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/control/control_protocol.hpp"

namespace runnel::ev_ps {

struct Stage {
  pid_t pid = 0;
  pid_t parent_pid = 0;
  std::string name;
  bool is_stopped = false;   // by a signal, such as SIGSTOP
  uint64_t input_pipe = 0;   // the inode of stdin, or 0 if that is not a pipe
  uint64_t output_pipe = 0;  // the same for stdout
  double cpu_seconds = 0;
  bool has_control_socket = false;
  std::optional<control::StageStatus> status;  // unset if it does not respond
  std::optional<uint64_t> unread_size;         // in `input_pipe`
  bool is_input_full = false;                  // at least half
  std::optional<double> read_size;             // of all its reads so far
  size_t depth = 0;                            // the number of ev-route stages above its branch

  // From two snapshots. The rates are per second.
  std::optional<double> input_rate;
  std::optional<double> output_rate;
  std::optional<double> cpu_share;
  bool has_stale_input = false;  // bytes that were in its pipe at the first are still there

  std::optional<double> find_metric(std::string_view metric) const {
    return status ? status->find_metric(metric) : std::nullopt;
  }
};

struct Pipeline {
  std::string unit;           // of systemd, or empty
  std::vector<Stage> stages;  // in pipe order; the branches of ev-route follow it

  // Returns the unit, or else the process id of the first stage.
  std::string get_name() const { return unit.empty() ? std::to_string(stages.front().pid) : unit; }
};

// Returns the chains of `processes` that have a stage with a control socket, except those that
// ev-ps or ev-tap starts. A shell that only waits for a stage is omitted. A stage that several
// chains write to is in each of them.
std::vector<Pipeline> build_pipelines(const std::vector<Stage>& processes);

// Sets the rates of the stages that `previous` has too. An input counts as full only if it was so
// both times.
void compute_rates(std::vector<Pipeline>& pipelines, const std::vector<Pipeline>& previous,
                   double elapsed_seconds);

}  // namespace runnel::ev_ps
