// A growable byte buffer. Unlike std::string it exposes uninitialized capacity, so read(2) and
// vector stores can fill it directly, and pages that are never written cost no memory.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <string_view>
#include <tuple>

namespace runnel {

class Buffer {
 public:
  std::string_view get_view() const { return {data_.get(), size_}; }
  size_t size() const { return size_; }
  size_t get_capacity() const { return capacity_; }
  bool empty() const { return size_ == 0; }
  void clear() { size_ = 0; }

  // Returns at least `size` writable bytes after the contents. Fill some of them, then call
  // set_end().
  char* reserve_bytes(size_t size) {
    if (capacity_ - size_ < size) [[unlikely]] {
      grow_capacity(size_ + size);
    }
    return data_.get() + size_;
  }
  void set_end(const char* end) { size_ = end - data_.get(); }

  void append_bytes(std::string_view bytes) {
    set_end(std::copy_n(bytes.data(), bytes.size(), reserve_bytes(bytes.size())));
  }
  void append_bytes(char byte) {
    *reserve_bytes(1) = byte;
    ++size_;
  }

  // Discards all but the last `size` bytes.
  void keep_suffix(size_t size) {
    if (size > 0 && size < size_) std::memmove(data_.get(), data_.get() + size_ - size, size);
    size_ = size;
  }

  // Releases ownership without freeing, so the bytes stay unchanged until the process exits.
  void leak_memory() {
    std::ignore = data_.release();
    *this = Buffer();
  }

 private:
  void grow_capacity(size_t min_capacity) {
    capacity_ = std::max(min_capacity, capacity_ * 2);
    auto new_data = std::make_unique_for_overwrite<char[]>(capacity_);
    std::copy_n(data_.get(), size_, new_data.get());
    data_ = std::move(new_data);
  }

  std::unique_ptr<char[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace runnel
