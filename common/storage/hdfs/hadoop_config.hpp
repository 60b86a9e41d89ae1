// Reads Hadoop's core-site.xml and hdfs-site.xml, to find the HTTP addresses of a file system and
// the umask of its clients.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace pugi {
class xml_node;  // NOLINT(readability-identifier-naming): the library's name
}

namespace runnel {

inline constexpr std::string_view umask_property = "fs.permissions.umask-mode";
inline constexpr unsigned default_umask = 022;

// Parses an octal umask, or a symbolic one such as "u=rwx,g=rx,o=". Throws a FatalError that names
// `source`.
unsigned parse_umask(std::string_view text, std::string_view source);

// Returns the value of the property `name` in the configuration `xml`, if that is valid and has it.
std::optional<std::string> find_xml_property(std::string_view xml, std::string_view name);

class HadoopConfig {
 public:
  // A missing site file counts as empty. Throws a FatalError that names a malformed file, or an
  // XInclude that cannot be read and has no fallback.
  explicit HadoopConfig(std::filesystem::path directory);
  // Loads $HADOOP_CONF_DIR, else $HADOOP_HOME/etc/hadoop, else /etc/hadoop/conf.
  static HadoopConfig load_default_config();

  const std::filesystem::path& get_directory() const { return directory_; }

  // Returns the value with each ${name} substituted, or nullopt if it is unset or empty.
  std::optional<std::string> get_property(const std::string& name) const;

  std::optional<unsigned> get_umask() const;
  bool is_https_only() const { return get_property("dfs.http.policy") == "HTTPS_ONLY"; }
  bool has_nameservice(const std::string& name) const;

  // Returns the HOST:PORT of each NameNode's web server. `authority` is a nameservice, or the RPC
  // address of a NameNode. The result is empty if the configuration does not define `authority`.
  std::vector<std::string> resolve_web_addresses(const std::string& authority, bool is_https) const;

 private:
  void load_file(const std::filesystem::path& path, int depth);
  void load_element(const pugi::xml_node& element, const std::filesystem::path& path, int depth);
  void load_include(const pugi::xml_node& element, const std::filesystem::path& path, int depth);
  std::vector<std::string> get_key_suffixes(const std::string& nameservice) const;
  std::string resolve_web_address(const std::string& suffix, const std::string& rpc_address,
                                  bool is_https) const;

  std::filesystem::path directory_;
  std::map<std::string, std::string> properties_;
  std::set<std::string> final_names_;  // a later definition does not override these
};

}  // namespace runnel
