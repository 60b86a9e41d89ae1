#include "tools/dir-tail/decoding/container_log.hpp"

#include "common/base/text.hpp"
#include "common/json/parser.hpp"

namespace runnel::dir_tail {
namespace {

constexpr size_t container_id_size = 64;

// Removes a field and the space after it from `line`.
std::string_view take_field(std::string_view& line) {
  const std::string_view field = line.substr(0, line.find(' '));
  line.remove_prefix(std::min(field.size() + 1, line.size()));
  return field;
}

bool is_container_id(std::string_view text) {
  return text.size() == container_id_size &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace

ContainerLineParser::ContainerLineParser() : json_parser_(std::make_unique<json::Parser>()) {}
ContainerLineParser::~ContainerLineParser() = default;

std::optional<ContainerLine> ContainerLineParser::parse_line(std::string_view line) {
  if (line.starts_with('{')) return parse_docker_line(line);
  const std::string_view time = take_field(line);
  const std::string_view stream = take_field(line);
  const std::string_view tags = take_field(line);
  const std::string_view first_tag = tags.substr(0, tags.find(':'));
  if (first_tag != "P" && first_tag != "F") return std::nullopt;
  return build_line(time, stream, line, first_tag == "P");
}

std::optional<ContainerLine> ContainerLineParser::parse_docker_line(std::string_view line) {
  simdjson::ondemand::document document;
  if (!line.ends_with('}') || json_parser_->parse_document(line).get(document) != simdjson::SUCCESS)
    return std::nullopt;
  const auto read_field = [&](std::string_view name, std::string_view& value) {
    return document[name].get_string().get(value) == simdjson::SUCCESS;
  };
  std::string_view text;
  std::string_view stream;
  std::string_view time;
  if (!read_field("log", text) || !read_field("stream", stream) || !read_field("time", time))
    return std::nullopt;
  const bool is_partial = !text.ends_with('\n');
  if (!is_partial) text.remove_suffix(text.ends_with("\r\n") ? 2 : 1);
  return build_line(time, stream, text, is_partial);
}

std::optional<ContainerLine> ContainerLineParser::build_line(std::string_view time,
                                                             std::string_view stream,
                                                             std::string_view text,
                                                             bool is_partial) {
  const auto parsed = time_parser_.parse_timestamp(time, TimestampParser::Style::iso);
  if (time.empty() || parsed.text.size() != time.size() || !parsed.time ||
      (stream != "stdout" && stream != "stderr")) {
    return std::nullopt;
  }
  return ContainerLine{text, parsed.time.value, stream == "stderr", is_partial};
}

// Kubernetes names cannot contain an underscore.
ContainerNames parse_container_path(std::string_view path) {
  const std::vector<std::string_view> components = split_text(path, '/');
  const std::string_view name = components.back().substr(0, components.back().rfind(".log"));
  // POD_NAMESPACE_CONTAINER-ID.log
  const size_t id_offset = name.rfind('-') + 1;
  if (id_offset > 0 && is_container_id(name.substr(id_offset))) {
    const auto names = split_text(name.substr(0, id_offset - 1), '_');
    if (names.size() == 3) return {names[1], names[0], names[2]};
  }
  // ID-json.log
  if (name.ends_with("-json") && is_container_id(name.substr(0, id_offset - 1)))
    return {.container = name.substr(0, container_id_size)};
  // NAMESPACE_POD_UID/CONTAINER/RESTART_COUNT.log
  if (components.size() < 3 || !parse_integer<uint64_t>(name)) return {};
  const auto names = split_text(components[components.size() - 3], '_');
  if (names.size() != 3) return {};
  return {names[0], names[1], components[components.size() - 2]};
}

}  // namespace runnel::dir_tail
