// The source behind dir-tail. Each iteration first saves a snapshot if the set of files has
// changed, and then reads blocks from the files that have new bytes. It appends each block's range
// to the journal before it emits the records.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/process/stage_context.hpp"
#include "common/stream/linger.hpp"
#include "common/stream/output.hpp"
#include "common/stream/run_limits.hpp"
#include "tools/dir-tail/decoding/event_decoder.hpp"

namespace runnel::dir_tail {

struct TailOptions {
  std::vector<std::string> globs;
  std::optional<std::string> name_pattern;
  std::optional<std::string> positions;
  std::optional<std::string> flume_positions;
  bool starts_at_end = false;
  bool is_once = false;
  bool has_no_copies = false;
  std::optional<Duration> end_after;
  DecoderOptions decoder;
  Duration linger = Linger::default_max_delay;
  RunLimits limits;
  OutputOptions output;
};

// Returns after a shutdown request, at its limits, or with --once after the data that the files had
// at the start.
void run_tailer(StageContext& context, const TailOptions& options);

}  // namespace runnel::dir_tail
