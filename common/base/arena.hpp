// An arena allocator for many short strings with one lifetime. Views stay valid until clear(). Once
// the arena has grown to its peak size, it allocates no more memory.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "common/base/buffer.hpp"

namespace runnel {

class Arena {
 public:
  // Returns at least `size` writable bytes. Fill some of them, then call commit_bytes().
  char* reserve_bytes(size_t size) {
    if (current_block_.get_capacity() - current_block_.size() < size) [[unlikely]] {
      const size_t block_size = std::max({size, 2 * current_block_.get_capacity(), min_block_size});
      full_blocks_.push_back(std::move(current_block_));
      current_block_ = Buffer();
      return current_block_.reserve_bytes(block_size);
    }
    return current_block_.reserve_bytes(size);
  }

  std::string_view commit_bytes(const char* begin, const char* end) {
    current_block_.set_end(end);
    return {begin, end};
  }

  std::string_view copy_bytes(std::string_view bytes) {
    char* begin = reserve_bytes(bytes.size());
    return commit_bytes(begin, std::copy_n(bytes.data(), bytes.size(), begin));
  }

  void clear() {
    full_blocks_.clear();
    current_block_.clear();
  }

 private:
  static constexpr size_t min_block_size = 4096;

  Buffer current_block_;
  std::vector<Buffer> full_blocks_;
};

}  // namespace runnel
