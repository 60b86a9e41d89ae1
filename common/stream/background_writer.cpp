#include "common/stream/background_writer.hpp"

#include <condition_variable>
#include <exception>
#include <mutex>

namespace runnel {

struct BackgroundWriter::SharedState {
  WriteFunction write_block;
  const EventFd* wakeup_fd = nullptr;  // null once the BackgroundWriter is destroyed
  std::mutex mutex;
  std::condition_variable state_changed;
  Buffer block;  // owned by the thread while it is not empty
  std::exception_ptr error;

  void run_write_loop() {
    for (std::unique_lock lock(mutex);;) {
      state_changed.wait(lock, [this] { return wakeup_fd == nullptr || !block.empty(); });
      if (wakeup_fd == nullptr) return;
      lock.unlock();
      std::exception_ptr write_error;
      try {
        write_block(block.get_view());
      } catch (...) {
        write_error = std::current_exception();
      }
      lock.lock();
      if (write_error) error = write_error;
      block.clear();
      if (wakeup_fd != nullptr) wakeup_fd->notify_waiters();
    }
  }
};

BackgroundWriter::BackgroundWriter(WriteFunction write_block, const EventFd& wakeup_fd)
    : state_(std::make_shared<SharedState>()) {
  state_->write_block = std::move(write_block);
  state_->wakeup_fd = &wakeup_fd;
  thread_ = std::thread([state = state_] { state->run_write_loop(); });
}

BackgroundWriter::~BackgroundWriter() {
  std::unique_lock lock(state_->mutex);
  state_->wakeup_fd = nullptr;
  state_->state_changed.notify_one();
  const bool is_writing = !state_->block.empty();
  lock.unlock();
  if (is_writing) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

bool BackgroundWriter::is_idle() const {
  const std::scoped_lock lock(state_->mutex);
  if (state_->error) std::rethrow_exception(state_->error);
  return state_->block.empty();
}

void BackgroundWriter::try_submit_block(Buffer& block) {
  if (!is_idle() || block.empty()) return;
  {
    const std::scoped_lock lock(state_->mutex);
    std::swap(block, state_->block);
  }
  state_->state_changed.notify_one();
}

}  // namespace runnel
