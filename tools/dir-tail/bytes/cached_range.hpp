// A view of a file that serves reads within one range from memory. The few new bytes of a growing
// log, and the checksums of the bytes before them, then take one system call.
#pragma once

#include "tools/dir-tail/bytes/byte_source.hpp"

namespace runnel::dir_tail {

class CachedRange final : public ByteReader {
 public:
  // Reads [begin, end) of `file` into `storage`. Both must outlive this object.
  CachedRange(const ByteReader& file, uint64_t begin, uint64_t end, Buffer& storage)
      : file_(file),
        begin_(begin),
        bytes_(begin < end ? file.read_range(begin, end - begin, storage) : "") {}

  std::string_view read_range(uint64_t offset, size_t max_size, Buffer& buffer) const override {
    const bool is_cached = offset >= begin_ && offset + max_size <= begin_ + bytes_.size();
    return is_cached ? bytes_.substr(offset - begin_, max_size)
                     : file_.read_range(offset, max_size, buffer);
  }

 private:
  const ByteReader& file_;
  uint64_t begin_;
  std::string_view bytes_;
};

}  // namespace runnel::dir_tail
