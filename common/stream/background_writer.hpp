// Writes blocks on a separate thread, for a tool that must keep running while its reader is slow.
#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "common/base/buffer.hpp"
#include "common/base/event_fd.hpp"

namespace runnel {

class BackgroundWriter {
 public:
  using WriteFunction = std::function<void(std::string_view)>;

  // Notifies `wakeup_fd` after each block.
  BackgroundWriter(WriteFunction write_block, const EventFd& wakeup_fd);
  // Detaches the thread if it is still writing, because that write may never return.
  ~BackgroundWriter();

  // This and try_submit_block() rethrow the exception of an earlier write.
  bool is_idle() const;
  // Swaps `block` for an empty buffer. Does nothing while the previous block is being written.
  void try_submit_block(Buffer& block);

 private:
  struct SharedState;
  std::shared_ptr<SharedState> state_;
  std::thread thread_;
};

}  // namespace runnel
