// Forwards the backlog requests of `hdfs-bucket --complete-after` to the source, and the source's
// reports back.
//
// A report keeps the source's id. If that id depended on the routing table, a change of the table
// would leave a root waiting for a source that no longer exists. The cost is that two branches
// cannot use reports for the same root: each would overwrite the other's watermark.
#pragma once

#include <deque>
#include <vector>

#include "common/delivery/backlog_client.hpp"
#include "common/relay/branch.hpp"

namespace runnel::relay {

class BacklogReportProxy {
 public:
  BacklogReportProxy(const ShutdownToken& shutdown, AckSender& ack_sender,
                     std::deque<Branch>& branches)
      : client_(shutdown, ack_sender), branches_(branches) {}

  // Call it after all acks have been sent to the source. If `may_request` is false, new requests
  // stay pending.
  void process_requests(bool may_request);

  // Call it when all records are acknowledged. An exiting source then sends a final report, which a
  // sink after stdout needs.
  void forward_final_reports();

  // Throws UsageError if the sinks of two branches use reports for the same root.
  void check_distinct_roots();

 private:
  void forward_reports();

  BacklogClient client_;
  std::deque<Branch>& branches_;
  // The branches whose requests have been forwarded. A later request waits for the next round,
  // because a report must be built after the request that it responds to.
  std::vector<Branch*> requesters_;
};

}  // namespace runnel::relay
