#include "tools/dir-tail/checkpoint/flume_positions.hpp"

#include "common/base/error.hpp"
#include "common/base/filesystem.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/json/parser.hpp"
#include "common/log/log.hpp"

namespace runnel::dir_tail {

std::vector<FileCheckpoint> read_flume_positions(const std::string& path) {
  if (!std::filesystem::exists(path)) {
    log::warning("--flume-positions: {} does not exist, so all files start as --from specifies",
                 path);
    return {};
  }
  const std::string contents = read_file(path, 256 * mebibyte);
  std::vector<FileCheckpoint> checkpoints;
  // Flume leaves the file empty when no file matches.
  if (trim_whitespace(contents).empty()) return checkpoints;
  try {
    json::Parser parser;
    auto document = parser.parse_document(strip_bom(contents));
    for (simdjson::ondemand::object entry : document.get_array()) {
      checkpoints.push_back({.inode = entry["inode"],
                             .acked_position = entry["pos"],
                             .path = std::string(std::string_view(entry["file"]))});
    }
  } catch (const simdjson::simdjson_error&) {
    throw FatalError(
        "cannot parse {}: it is not a complete Taildir position file; stop Flume first, because "
        "it rewrites the file in place",
        path);
  }
  return checkpoints;
}

}  // namespace runnel::dir_tail
