// The log files of container runtimes: CRI's lines "TIME STREAM TAGS TEXT", Docker's JSON lines,
// and the paths that Kubernetes and Docker give to the files.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/time/timestamp_parser.hpp"

namespace runnel::json {
class Parser;
}

namespace runnel::dir_tail {

struct ContainerLine {
  std::string_view text;
  int64_t epoch_millis = 0;
  bool is_stderr = false;
  bool is_partial = false;  // the text continues in the next line of the same stream
};

class ContainerLineParser {
 public:
  ContainerLineParser();
  ~ContainerLineParser();

  // Returns nullopt if `line` has neither format. The result is valid until the next call.
  std::optional<ContainerLine> parse_line(std::string_view line);

 private:
  std::optional<ContainerLine> parse_docker_line(std::string_view line);
  std::optional<ContainerLine> build_line(std::string_view time, std::string_view stream,
                                          std::string_view text, bool is_partial);

  std::unique_ptr<json::Parser> json_parser_;  // its header is slow to compile
  TimestampParser time_parser_{"UTC"};
};

// A name that the path does not have is empty.
struct ContainerNames {
  std::string_view namespace_name;
  std::string_view pod;
  std::string_view container;
};

ContainerNames parse_container_path(std::string_view path);

}  // namespace runnel::dir_tail
