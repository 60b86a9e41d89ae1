// The bytes that a connection buffers between reads. Their size is included in `total_size`, which
// all connections share and --max-buffered limits.
#pragma once

#include <string>
#include <string_view>

namespace runnel::pp_listen {

class PendingBuffer {
 public:
  explicit PendingBuffer(size_t& total_size) : total_size_(total_size) {}
  PendingBuffer(const PendingBuffer&) = delete;
  ~PendingBuffer() { total_size_ -= bytes_.size(); }

  std::string_view get_view() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }

  std::string_view append_bytes(std::string_view bytes) {
    total_size_ += bytes.size();
    return bytes_ += bytes;
  }

  // Replaces the contents with `unread`, which may be a suffix of the current contents.
  void replace_bytes(std::string_view unread) {
    if (unread.data() == bytes_.data() && unread.size() == bytes_.size()) return;
    total_size_ += unread.size() - bytes_.size();
    std::string(unread).swap(bytes_);  // unlike assignment, frees the capacity of a long line
  }

 private:
  size_t& total_size_;
  std::string bytes_;
};

}  // namespace runnel::pp_listen
