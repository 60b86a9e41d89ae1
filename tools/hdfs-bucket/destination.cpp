#include "tools/hdfs-bucket/destination.hpp"

#include <algorithm>

#include "common/base/checksum.hpp"
#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/filesystem.hpp"
#include "common/base/text.hpp"
#include "common/storage/hdfs/hadoop_config.hpp"
#include "common/storage/hdfs/webhdfs_storage.hpp"
#include "common/storage/local/local_storage.hpp"

namespace runnel::hdfs_bucket {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view state_directory_name = "_runnel";

// Removes the directories before the first escape from `path`, and returns them.
std::string extract_root(std::string& path) {
  if (!path.ends_with('/')) path += '/';
  const size_t root_size = path.rfind('/', path.find('%')) + 1;
  std::string root = path.substr(0, root_size);
  path.erase(0, root_size);
  return root;
}

std::string add_default_port(std::string_view address, bool is_https) {
  // The message does not quote `address`, which may contain a password.
  if (address.empty() || address.find_first_of("%@?# ") != std::string::npos) {
    throw UsageError(
        "invalid URL: expected HOST[:PORT],... or a nameservice after ://; pass a user name with "
        "--user");
  }
  std::string full_address(address);
  if (address.ends_with(']') || address.find(':') == std::string::npos) {
    full_address += is_https ? ":9871" : ":9870";
  }
  if (!parse_integer<uint16_t>(full_address.substr(full_address.rfind(':') + 1))) {
    throw UsageError("invalid NameNode address '{}': expected a port from 1 to 65535 after ':'",
                     full_address);
  }
  return full_address;
}

// For webhdfs:// and swebhdfs://, whose `authority` is a nameservice or a list of web addresses.
HdfsCluster resolve_webhdfs_cluster(const std::string& authority, bool is_https) {
  const HadoopConfig config = HadoopConfig::load_default_config();
  if (!authority.empty() && config.has_nameservice(authority)) {
    return {authority, is_https, config.resolve_web_addresses(authority, is_https),
            config.get_umask().value_or(default_umask)};
  }
  HdfsCluster cluster{.is_https = is_https, .umask = config.get_umask()};
  for (const std::string_view address : split_text(authority, ',')) {
    cluster.name += (cluster.name.empty() ? "" : ",") +
                    cluster.addresses.emplace_back(add_default_port(address, is_https));
  }
  return cluster;
}

// For hdfs://, whose `authority` is a nameservice, an RPC address, or empty for fs.defaultFS.
HdfsCluster resolve_configured_cluster(std::string authority) {
  const HadoopConfig config = HadoopConfig::load_default_config();
  const std::string default_fs = config.get_property("fs.defaultFS").value_or("");
  if (authority.empty() && default_fs.starts_with("hdfs://")) {
    authority = split_text(default_fs, '/')[2];
  }
  HdfsCluster cluster{
      authority, config.is_https_only(), {}, config.get_umask().value_or(default_umask)};
  if (!authority.empty()) {
    cluster.addresses = config.resolve_web_addresses(authority, cluster.is_https);
  }
  if (cluster.addresses.empty()) {
    throw UsageError(
        "the Hadoop config in {} defines no web address for hdfs://{}; set HADOOP_CONF_DIR, or use "
        "webhdfs://NAMENODE:9870/PATH",
        config.get_directory().string(), authority.find('@') == std::string::npos ? authority : "");
  }
  return cluster;
}

std::string format_login_marker_name(const std::string& root_location, const AuthOptions& auth) {
  const std::string settings =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", root_location, auth.user.value_or(""),
                  auth.keytab.value_or(""), auth.token_file.value_or(""), auth.ca_file.value_or(""),
                  get_environment_variable("HADOOP_USER_NAME").value_or(""));
  return fmt::format("login-{:016x}", compute_checksum(settings));
}

// `location` is the URL without "SCHEME://".
Destination parse_hdfs_destination(std::string_view scheme, std::string_view location,
                                   const DestinationOptions& options,
                                   const HttpClient::Options& http_options) {
  const std::string authority(location.substr(0, location.find('/')));
  const HdfsCluster cluster = scheme == "hdfs"
                                  ? resolve_configured_cluster(authority)
                                  : resolve_webhdfs_cluster(authority, scheme == "swebhdfs");
  if (options.auth.ca_file && !cluster.is_https) {
    throw UsageError("--cacert requires HTTPS; use swebhdfs://");
  }
  if (options.auth.token_file && (options.auth.keytab || options.auth.user)) {
    throw UsageError(
        "--token-file cannot be combined with --keytab or --user: the token determines the user");
  }
  Destination destination{.directory_template = std::string(location.substr(authority.size())),
                          .is_local = false};
  const std::string root =
      fs::path(extract_root(destination.directory_template)).lexically_normal();
  if (root.find(':') != std::string::npos) throw UsageError("HDFS allows no ':' in a path");
  destination.storage = std::make_unique<WebHdfsStorage>(
      fmt::format("{}://{}", scheme, cluster.name), root, cluster, options.auth, http_options);

  const fs::path scratch_base =
      options.scratch ? fs::path(*options.scratch) : get_state_directory() / "scratch";
  std::vector<std::string> addresses = cluster.addresses;
  std::ranges::sort(addresses);
  auto& alternates = destination.alternate_scratch_directories;
  for (const std::string& address : addresses) {
    alternates.push_back(scratch_base / (address + root) / state_directory_name);
  }
  destination.scratch_directory = alternates.front();
  alternates.erase(alternates.begin());
  destination.login_marker =
      destination.scratch_directory /
      format_login_marker_name(destination.storage->format_location(""), options.auth);
  return destination;
}

}  // namespace

std::vector<fs::path> Destination::list_scratch_directories() const {
  std::vector<fs::path> directories{scratch_directory};
  std::ranges::copy_if(alternate_scratch_directories, std::back_inserter(directories),
                       [](const fs::path& directory) { return fs::exists(directory); });
  return directories;
}

Destination parse_destination(const DestinationOptions& options,
                              const std::function<bool()>& is_cancelled, StallMonitor& stalls) {
  std::string_view location = options.location;
  for (const std::string scheme : {"webhdfs", "swebhdfs", "hdfs"}) {
    if (consume_prefix(location, scheme + "://")) {
      return parse_hdfs_destination(scheme, location, options,
                                    {.is_cancelled = is_cancelled, .stalls = &stalls});
    }
  }
  consume_prefix(location, "file://");
  if (location.empty()) throw UsageError("TEMPLATE is empty; pass a local path or a URL");
  if (const size_t scheme_size = location.find(":/"); scheme_size < location.find_first_of("/%")) {
    throw UsageError(
        "cannot write to {}://; use a local path, or webhdfs://, swebhdfs:// or hdfs://",
        location.substr(0, scheme_size));
  }
  Destination destination{.directory_template = std::string(location)};
  const fs::path root = extract_root(destination.directory_template);
  destination.storage = std::make_unique<LocalStorage>(root, &stalls);
  destination.scratch_directory = root / state_directory_name / "open";
  return destination;
}

}  // namespace runnel::hdfs_bucket
