// An event of a file, with the range of bytes that it was decoded from.
#pragma once

#include <cstdint>
#include <string_view>

namespace runnel::dir_tail {

struct Event {
  enum class Stream : uint8_t { none, standard_output, standard_error };  // of a container

  std::string_view text;  // an empty event only consumes its bytes
  std::string_view mark;
  size_t begin = 0;
  size_t end = 0;
  int64_t epoch_millis = 0;  // the container runtime's time, unless `stream` is none
  Stream stream = Stream::none;
  // False if another event has bytes on both sides of `end`, so that decoding cannot resume there.
  bool ends_at_boundary = true;
  bool is_continued = false;  // it is a fragment, and the next event is the next fragment
};

}  // namespace runnel::dir_tail
