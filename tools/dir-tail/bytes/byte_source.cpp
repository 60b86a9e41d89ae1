#include "tools/dir-tail/bytes/byte_source.hpp"

#include <algorithm>

#include "common/base/units.hpp"

namespace runnel::dir_tail {

uint64_t find_last_delimiter_end(const ByteSource& file, uint64_t size, LineFormat format) {
  Buffer buffer;
  for (uint64_t end = size; end > 0;) {
    const uint64_t begin = (end - std::min<uint64_t>(end, 16 * kibibyte)) / 2 * 2;
    std::string_view bytes = file.read_range(begin, end - begin, buffer);
    bytes.remove_suffix(bytes.size() % format.get_unit_size());
    for (; !bytes.empty(); bytes.remove_suffix(format.get_unit_size())) {
      if (format.ends_with_character(bytes, format.delimiter)) return begin + bytes.size();
    }
    end = begin;
  }
  return 0;
}

}  // namespace runnel::dir_tail
