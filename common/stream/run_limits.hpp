// --count and --timeout, with which a script bounds the run of a source.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "common/base/clock.hpp"
#include "common/cli/command.hpp"

namespace runnel {

struct RunLimits {
  std::optional<uint64_t> count;  // the source stops at it by itself
  std::optional<Duration> timeout;

  void add_timeout_flag(Command& command);

  // Call it once `timeout` has expired. Throws FatalError if `count` has not been reached.
  void throw_if_below_count(const StageContext& context) const;

  // Calls `run_source`, and requests a stop at `timeout`. Throws FatalError if that stop leaves
  // `count` unreached, or if `has_end`, which means that the source was to exit at its end.
  void run_until_timeout(StageContext& context, bool has_end,
                         const std::function<void()>& run_source) const;
};

}  // namespace runnel
