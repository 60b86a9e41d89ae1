// Names the state of each stage, and the one stage that holds up its pipeline. Back-pressure blocks
// every stage before that one, so the search goes from the last stage to the first.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tools/ev-ps/pipeline.hpp"

namespace runnel::ev_ps {

// The result follows the name of a stage.
std::string describe_wait(const Wait& wait);

// Returns whether `stage` is stopped, or does not respond.
bool is_halted(const Stage& stage);
// Returns whether it is halted, or has waited as long as a logged stall.
bool is_stalled(const Stage& stage);

// Returns one of "stopped", "hung", "blocked", "waiting", "behind", "idle" and "running".
std::string_view get_state_name(const Pipeline& pipeline, const Stage& stage);

struct Bottleneck {
  const Stage* stage;
  std::string cause;  // follows the name of the stage; it may have control characters
};

std::optional<Bottleneck> find_bottleneck(const Pipeline& pipeline);

}  // namespace runnel::ev_ps
