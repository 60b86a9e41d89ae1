// Finds the newest anchor whose record is still in a partition's log. It probes the newest anchor
// first, which normally matches, and bisects the others after a mismatch. It does no I/O: the
// caller fetches at each probe's offset and reports what it found.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "tools/kafka-get/record_anchor.hpp"

namespace runnel::kafka_get {

class AnchorSearch {
 public:
  enum class ProbeResult { match, mismatch, compacted };

  explicit AnchorSearch(std::vector<RecordAnchor> anchors = {}) : candidates_(std::move(anchors)) {}

  // Call it before the first probe, if the log is known to span the offsets [`low`, `high`).
  void restrict_to_range(int64_t low, int64_t high) {
    has_diverged_ = std::erase_if(candidates_, [&](const auto& a) { return a.offset >= high; }) > 0;
    std::erase_if(candidates_, [&](const auto& anchor) { return anchor.offset < low; });
  }

  bool is_complete() const { return matched_count_ == candidates_.size(); }

  // These two require !is_complete().
  const RecordAnchor& get_probe() const { return candidates_[get_probe_index()]; }
  void record_result(ProbeResult result) {
    const size_t index = get_probe_index();
    if (result == ProbeResult::match) {
      matched_count_ = index + 1;
    } else if (result == ProbeResult::mismatch) {
      candidates_.resize(index);
      has_diverged_ = true;
    } else {
      candidates_.erase(candidates_.begin() + static_cast<ptrdiff_t>(index));
      has_compacted_anchor_ = true;
    }
  }

  // These three are the result, once is_complete().
  const std::vector<RecordAnchor>& get_valid_anchors() const { return candidates_; }
  bool has_diverged() const { return has_diverged_; }
  bool has_compacted_anchor() const { return has_compacted_anchor_; }

 private:
  size_t get_probe_index() const {
    return has_diverged_ ? (matched_count_ + candidates_.size()) / 2 : candidates_.size() - 1;
  }

  std::vector<RecordAnchor> candidates_;
  size_t matched_count_ = 0;  // the first candidates, which are proved to be in the log
  bool has_diverged_ = false;
  bool has_compacted_anchor_ = false;
};

}  // namespace runnel::kafka_get
