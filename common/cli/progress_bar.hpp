// The progress of reading regular files, on the status line of stderr. It appears after one second.
#pragma once

#include <cstdint>

#include "common/base/clock.hpp"

namespace runnel {

class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ~ProgressBar() { erase_progress(); }

  void update_progress(uint64_t read_size, uint64_t total_size);

 private:
  void erase_progress();

  Clock::time_point start_ = Clock::now();
  bool is_visible_ = false;
};

}  // namespace runnel
