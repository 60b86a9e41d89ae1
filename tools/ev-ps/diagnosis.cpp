#include "tools/ev-ps/diagnosis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "common/display/cell_format.hpp"

namespace runnel::ev_ps {
namespace {

constexpr double min_busy_cpu_share = 0.1;

bool is_unresponsive(const Stage& stage) { return stage.has_control_socket && !stage.status; }

// Returns the longest blocking wait, or with `is_own_cause` the longest that is not for the next
// stage.
const Wait* find_wait(const Stage& stage, bool is_own_cause) {
  if (!stage.status) return nullptr;
  const auto wait = std::ranges::find_if(stage.status->waits, [&](const Wait& candidate) {
    return candidate.is_blocking && (!is_own_cause || candidate.description != next_stage_wait);
  });
  return wait == stage.status->waits.end() ? nullptr : &*wait;
}

bool is_output_full(const Pipeline& pipeline, const Stage& stage) {
  return std::ranges::any_of(pipeline.stages, [&](const Stage& other) {
    return other.is_input_full && other.input_pipe == stage.output_pipe;
  });
}

std::string describe_full_input(const Stage& stage) {
  if (!stage.cpu_share) return "has a full input pipe";
  if (*stage.cpu_share >= min_busy_cpu_share)
    return fmt::format("is the slowest stage, and uses {:.0f}% of a core", *stage.cpu_share * 100);
  return stage.input_rate > 0 ? "reads its input slowly, and uses little CPU time"
                              : "has a full input pipe, and uses little CPU time";
}

}  // namespace

std::string describe_wait(const Wait& wait) {
  return fmt::format("has waited {} for {}", format_compact_duration(wait.duration.count()),
                     wait.description);
}

bool is_halted(const Stage& stage) { return stage.is_stopped || is_unresponsive(stage); }

bool is_stalled(const Stage& stage) {
  const Wait* const wait = find_wait(stage, false);
  return is_halted(stage) || (wait != nullptr && wait->duration >= StallMonitor::report_delay);
}

std::string_view get_state_name(const Pipeline& pipeline, const Stage& stage) {
  if (stage.is_stopped) return "stopped";
  if (is_unresponsive(stage)) return "hung";
  if (find_wait(stage, true) != nullptr) return "waiting";
  if (find_wait(stage, false) != nullptr || is_output_full(pipeline, stage)) return "blocked";
  if (stage.is_input_full || stage.has_stale_input) return "behind";
  return stage.input_rate == 0 && stage.output_rate == 0 ? "idle" : "running";
}

std::optional<Bottleneck> find_bottleneck(const Pipeline& pipeline) {
  const auto stages = std::views::reverse(pipeline.stages);
  for (const Stage& stage : stages) {
    if (stage.is_stopped)
      return Bottleneck{&stage, fmt::format("is stopped; resume it with kill -CONT {}", stage.pid)};
    if (is_unresponsive(stage)) return Bottleneck{&stage, "does not respond on its control socket"};
  }
  for (const Stage& stage : stages) {
    if (const Wait* wait = find_wait(stage, true)) return Bottleneck{&stage, describe_wait(*wait)};
    if (const Wait* wait = find_wait(stage, false)) return Bottleneck{&stage, describe_wait(*wait)};
    if (stage.is_input_full) return Bottleneck{&stage, describe_full_input(stage)};
    if (stage.has_stale_input)
      return Bottleneck{&stage, "leaves its input unread for over a second"};
  }
  return std::nullopt;
}

}  // namespace runnel::ev_ps
