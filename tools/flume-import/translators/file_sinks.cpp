// Translates the HDFS and file_roll sinks to hdfs-bucket.
#include <algorithm>

#include "common/base/text.hpp"
#include "common/regex/regex.hpp"
#include "common/time/zone.hpp"
#include "tools/flume-import/env_reference.hpp"
#include "tools/flume-import/translators/components.hpp"
#include "tools/flume-import/translators/conversions.hpp"

namespace runnel::flume_import {
namespace {

constexpr int64_t default_roll_seconds = 30;

void require_text_serializer(const Section& sink, std::string_view key) {
  if (sink.has_key(key) && !sink.has_type("text", "BodyTextEventSerializer", key)) {
    sink.throw_error(key,
                     "cannot translate a serializer other than text; remove the setting, and add "
                     "--format records to hdfs-bucket in the script to keep the headers");
  }
  if (!sink.get_subsection(key).read_boolean("appendNewline", true)) {
    sink.get_subsection(key).throw_error("appendNewline",
                                         "cannot translate appendNewline = false: hdfs-bucket ends "
                                         "each event with a newline; remove appendNewline");
  }
}

std::string translate_hdfs_path(const Section& hdfs) {
  std::string path = hdfs.require_value("path");
  if (has_references(path.substr(0, 1))) {
    hdfs.add_warning("path",
                     "the variable at the start of hdfs.path must include a scheme, such as "
                     "hdfs://; without one the path is local");
    return path;
  }
  if (path.starts_with('/')) {
    hdfs.add_warning(
        "path", "hdfs.path has no scheme, so hdfs:// is assumed; for a local path, use file://");
    path.insert(0, "hdfs://");
  }
  const size_t colon = path.find(":/");
  const std::string scheme = path.substr(0, colon == std::string::npos ? 0 : colon);
  if (scheme == "file" || scheme == "hdfs") {
    if (path.compare(colon, 3, "://") != 0) path.insert(colon + 1, "//");
  } else if (scheme != "webhdfs" && scheme != "swebhdfs") {
    hdfs.throw_error("path",
                     "hdfs.path has a missing or unsupported scheme; use a path that starts with "
                     "hdfs://, webhdfs://, swebhdfs:// or file://");
  }
  if (scheme == "hdfs") {
    hdfs.add_warning("path",
                     "hdfs-bucket uses WebHDFS, at the ports configured in $HADOOP_CONF_DIR; if "
                     "that is unset, use webhdfs://NAMENODE:9870");
  }
  return path;
}

// Adds the fallback '~' to each path segment that consists only of headers. If those headers are
// missing, Flume writes the files one level higher, next to the other directories.
std::string add_empty_directory_fallbacks(std::string path) {
  Regex header_only_segment(R"(/(?:%\{[^}]*\})*%\{[^}]*:-(?=\}(?:/|$)))");
  while (header_only_segment.find_match(path) == Regex::Result::match)
    path.insert(header_only_segment.get_match_end(), 1, '~');
  return path;
}

void add_time_zone(const Section& hdfs, Stage& stage) {
  const auto zone_id = hdfs.read_value("timeZone");
  if (!zone_id) return;
  std::string_view zone = *zone_id;
  const bool is_offset = zone.starts_with("GMT+") || zone.starts_with("GMT-");
  if (is_offset) consume_prefix(zone, "GMT");
  try {
    if (!is_offset && parse_offset(zone))
      throw UsageError("Java requires the prefix GMT before an offset");
    if (!has_references(zone)) const Zone validated_zone{std::string(zone)};
  } catch (const UsageError&) {
    hdfs.throw_error("timeZone",
                     "unknown hdfs.timeZone '{}'; Flume falls back to GMT for an unknown zone; use "
                     "a name such as Asia/Shanghai, or GMT",
                     *zone_id);
  }
  stage.add_arguments({"--tz", zone});
}

void add_rounding(const Section& hdfs, Stage& stage) {
  if (!hdfs.read_boolean("round", false)) return;
  const std::string unit = to_lower_case(hdfs.read_constant("roundUnit").value_or("second"));
  if (unit != "second" && unit != "minute" && unit != "hour") {
    return hdfs.add_warning("roundUnit",
                            "timestamps are not rounded, as in Flume, because hdfs.roundUnit '{}' "
                            "is not second, minute or hour",
                            unit);
  }
  const int64_t value = hdfs.read_integer("roundValue").value_or(1);
  const int max_value = unit == "hour" ? 24 : 60;
  if (value < 1 || value > max_value)
    hdfs.throw_error("roundValue", "hdfs.roundValue {} is out of range; use a value from 1 to {}",
                     value, max_value);
  stage.add_arguments({"--round", fmt::format("{}{}", value, unit.front())});
}

// Returns the file extension of the codec, or "" if there is no compression.
std::string_view add_compression(const Section& hdfs, Stage& stage) {
  const std::string type = to_lower_case(hdfs.read_constant("fileType").value_or("SequenceFile"));
  if (type == "datastream") return "";
  if (type != "compressedstream") {
    hdfs.throw_error("fileType",
                     "cannot write SequenceFiles (Flume's default); set hdfs.fileType = "
                     "DataStream, and change their readers to read text");
  }
  const std::string codec = to_lower_case(split_text(hdfs.require_constant("codeC"), '.').back());
  const bool is_gzip = codec == "gzip" || codec == "gzipcodec";
  if (!is_gzip && codec != "zstandard" && codec != "zstandardcodec") {
    hdfs.throw_error("codeC", "unsupported codec {}; set hdfs.codeC to gzip or zstandard", codec);
  }
  stage.add_arguments({"--compress", is_gzip ? "gzip" : "zstd"});
  return is_gzip ? ".gz" : ".zst";
}

void add_roll_interval(const Section& sink, int64_t seconds, Stage& stage) {
  if (seconds <= 0)
    sink.add_warning("rollInterval",
                     "time-based rolling is disabled, so events are invisible to readers until a "
                     "file is full; set a non-zero --roll-interval in the script");
  stage.add_arguments({"--roll-interval", fmt::format("{}s", std::max<int64_t>(seconds, 0))});
}

void add_roll_limits(const Section& hdfs, Stage& stage) {
  int64_t seconds = hdfs.read_integer("rollInterval").value_or(default_roll_seconds);
  if (seconds <= 0) {
    seconds = hdfs.read_integer("idleTimeout").value_or(0);
    if (seconds > 0)
      hdfs.add_note(
          "idleTimeout",
          "hdfs.idleTimeout becomes --roll-interval, so files also roll when they are not idle");
  }
  add_roll_interval(hdfs, seconds, stage);
  for (const auto& [key, flag] :
       {std::pair("rollSize", "--roll-size"), {"rollCount", "--roll-count"}}) {
    if (const auto limit = hdfs.read_integer(key)) {
      stage.add_arguments({flag, std::to_string(std::max<int64_t>(*limit, 0))});
    } else {
      hdfs.add_note("", "Flume's default {} is not applied, because it creates very small files",
                    key);
    }
  }
}

}  // namespace

void translate_hdfs_sink(const Section& sink, PipelineBuilder& pipeline) {
  const Section hdfs = sink.get_subsection("hdfs");
  require_text_serializer(sink, "serializer");
  std::string directory =
      translate_template_setting(hdfs, "path", translate_hdfs_path(hdfs), pipeline);
  std::string prefix =
      translate_template_setting(hdfs, "filePrefix",
                                 hdfs.read_value("filePrefix").value_or("FlumeData"), pipeline) +
      ".";
  if (const std::string file_name_prefix = split_items(prefix, "/").back();
      file_name_prefix != prefix) {
    directory.append("/").append(prefix, 0, prefix.size() - file_name_prefix.size());
    prefix = file_name_prefix;
  }
  if ((directory + prefix).find("%{") != std::string::npos) {
    hdfs.add_note("path",
                  "in a header value used in a path, '/' and other unsafe bytes are escaped as "
                  "~XX, and an empty directory name becomes ~; a key=value directory has Hive's "
                  "%XX escapes, and __HIVE_DEFAULT_PARTITION__ for an empty value");
    directory = add_empty_directory_fallbacks(directory);
  }

  Stage& stage = pipeline.append_stage(Stage("hdfs-bucket")).add_arguments({directory});
  add_time_zone(hdfs, stage);
  add_rounding(hdfs, stage);
  if (hdfs.read_boolean("useLocalTimeStamp", false)) stage.add_arguments({"--arrival-time"});
  stage.add_arguments({"--prefix", prefix});
  const auto suffix = hdfs.read_value("fileSuffix");
  if (suffix) stage.add_arguments({"--suffix", *suffix});
  if (const auto extension = add_compression(hdfs, stage);
      suffix && !suffix->ends_with(extension)) {
    hdfs.add_warning("fileSuffix",
                     "{} is appended to hdfs.fileSuffix, so that Hadoop detects the codec",
                     extension);
  }
  add_roll_limits(hdfs, stage);
  if (const auto keytab = hdfs.read_value("kerberosKeytab"))
    stage.add_arguments({"--keytab", *keytab});
  if (hdfs.read_value("kerberosPrincipal"))
    hdfs.add_note("kerberosPrincipal",
                  "hdfs.kerberosPrincipal is ignored; the keytab's first principal is used");
  if (const auto user = hdfs.read_value("proxyUser")) stage.add_arguments({"--user", *user});
}

void translate_file_roll_sink(const Section& sink, PipelineBuilder& pipeline) {
  const Section settings = sink.get_subsection("sink");
  require_text_serializer(settings, "serializer");
  if (settings.has_key("pathManager") &&
      !settings.has_type("default", "DefaultPathManager", "pathManager")) {
    settings.add_warning("pathManager",
                         "sink.pathManager is ignored; a file name consists of the prefix, the "
                         "time in milliseconds and an id");
  }
  settings.add_note(
      "directory",
      "a file becomes visible when it is closed, and _runnel/ is created in sink.directory");
  Stage& stage = pipeline.append_stage(Stage("hdfs-bucket"));
  stage.add_arguments({escape_template(to_path_argument(settings.require_value("directory")))});
  stage.add_arguments(
      {"--prefix", escape_template(settings.read_value("pathManager.prefix").value_or(""))});
  if (const auto extension = settings.read_value("pathManager.extension"))
    stage.add_arguments({"--suffix", fmt::format(".{}", *extension)});
  add_roll_interval(settings, settings.read_integer("rollInterval").value_or(default_roll_seconds),
                    stage);
}

}  // namespace runnel::flume_import
