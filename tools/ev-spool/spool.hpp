// A queue on disk between two stages: a sink for the upstream stages, and a source for those
// downstream. The two halves run in one process, or in separate ones.
#pragma once

#include <optional>
#include <string>

#include "common/process/stage_context.hpp"
#include "common/stream/record_reader.hpp"

namespace runnel::ev_spool {

// How long a record waits for its sync if the input is never idle, unless --linger is longer.
inline constexpr Duration busy_sync_delay{50};

struct SpoolOptions {
  ReaderOptions reader;
  std::string directory;
  std::optional<uint64_t> max_size;
  Duration linger = busy_sync_delay;

  uint64_t get_max_size() const { return max_size.value_or(uint64_t{10} << 30); }
};

// Runs both halves. At the end of input, it writes the whole backlog to stdout. After a shutdown
// request, it stores the remaining input and delivers for a few seconds more.
void relay_records(StageContext& context, const SpoolOptions& options);

// Stores the input, to its end.
void put_records(StageContext& context, const SpoolOptions& options);

// Delivers records until a shutdown request.
void follow_spool(StageContext& context, const SpoolOptions& options);

}  // namespace runnel::ev_spool
