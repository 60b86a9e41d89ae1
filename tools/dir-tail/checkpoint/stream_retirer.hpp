// Decides when a stream is retired, so that sinks store positions only for the live files.
//
// A stream is retired only after a snapshot in which no file uses it, because until then a restart
// may replay it. It stays in the snapshots until a sink has been told, which for the last streams
// of a run happens in the next run.
#pragma once

#include <set>
#include <vector>

#include "common/delivery/cursor.hpp"

namespace runnel::dir_tail {

class StreamRetirer {
 public:
  // Returns the streams that a snapshot must store.
  const std::set<StreamId>& get_streams() const { return streams_; }

  // Call it for each stream of an earlier run, and before a stream is emitted.
  void add_stream(StreamId stream) { streams_.insert(stream); }

  // Returns the streams to retire, each only once. `live_streams` are those that the files of the
  // saved snapshot use.
  std::vector<StreamId> take_unused_streams(const std::set<StreamId>& live_streams) {
    std::vector<StreamId> unused_streams;
    for (const StreamId stream : streams_) {
      if (!live_streams.contains(stream) && retired_streams_.insert(stream).second) {
        unused_streams.push_back(stream);
      }
    }
    return unused_streams;
  }

  // Call it once a sink has attached. Returns whether get_streams() has changed.
  bool evict_retired_streams() {
    if (retired_streams_.empty()) return false;
    for (const StreamId stream : retired_streams_) streams_.erase(stream);
    retired_streams_.clear();
    return true;
  }

 private:
  std::set<StreamId> streams_;
  std::set<StreamId> retired_streams_;
};

}  // namespace runnel::dir_tail
