#include "common/storage/hdfs/hadoop_config.hpp"

#include <algorithm>
#include <array>

#include <pugixml.hpp>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/filesystem.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace runnel {
namespace {

namespace fs = std::filesystem;

constexpr size_t max_file_size = 16 * mebibyte;
constexpr int max_nesting_depth = 16;
constexpr int max_substitutions = 20;  // as in Hadoop

std::vector<std::string> parse_list_property(const std::optional<std::string>& text) {
  return split_comma_list(text.value_or(""));
}

std::string parse_host(const std::string& address) {
  return address.ends_with(']') ? address : address.substr(0, address.rfind(':'));
}

// Any other error is left to read_file(), which reports it.
bool is_missing_file(const fs::path& path) {
  std::error_code ignored_error;
  return fs::status(path, ignored_error).type() == fs::file_type::not_found;
}

std::string_view get_local_name(pugi::xml_node element) {
  const std::string_view name = element.name();
  return name.substr(name.find(':') + 1);
}

std::string get_property_field(pugi::xml_node property, const char* name) {
  return std::string(
      trim_whitespace(property.attribute(name).as_string(property.child_value(name))));
}

// Returns nullopt if `reference` is a URL that is not local.
std::optional<fs::path> resolve_include_path(std::string_view reference,
                                             const fs::path& directory) {
  if (!consume_prefix(reference, "file:")) {
    if (reference.find("://") != std::string_view::npos) return std::nullopt;
    return directory / reference;
  }
  if (consume_prefix(reference, "//")) consume_prefix(reference, "localhost");
  std::string path;
  while (!reference.empty()) {
    const auto byte = reference.starts_with('%') && reference.size() >= 3
                          ? parse_integer<uint8_t>(reference.substr(1, 2), 16)
                          : std::nullopt;
    path += byte ? static_cast<char>(*byte) : reference.front();
    reference.remove_prefix(byte ? 3 : 1);
  }
  return directory / path;
}

// Applies a clause such as "ug=rx" to the permission bits `allowed`. Returns false if it is
// invalid.
bool apply_symbolic_clause(std::string_view clause, unsigned& allowed) {
  const auto take_bits = [&](std::string_view letters, std::array<unsigned, 4> values) {
    unsigned bits = 0;
    for (; !clause.empty() && letters.find(clause[0]) != std::string_view::npos;
         clause.remove_prefix(1)) {
      bits |= values.at(letters.find(clause[0]));
    }
    return bits;
  };
  const unsigned named_classes = take_bits("ugoa", {0700, 0070, 0007, 0777});
  const unsigned classes = named_classes == 0 ? 0777 : named_classes;
  const bool removes = consume_prefix(clause, "-");
  if (!removes && consume_prefix(clause, "=")) {
    allowed &= ~classes;
  } else if (!removes && !consume_prefix(clause, "+")) {
    return false;
  }
  const unsigned bits = classes & take_bits("rwx", {0444, 0222, 0111});
  allowed = removes ? allowed & ~bits : allowed | bits;
  return clause.empty();
}

}  // namespace

unsigned parse_umask(std::string_view text, std::string_view source) {
  if (const auto bits = parse_integer<unsigned>(text, 8); bits && *bits <= 0777) return *bits;
  unsigned allowed = 0;
  for (const std::string_view clause : split_text(text, ',')) {
    if (apply_symbolic_clause(trim_whitespace(clause), allowed)) continue;
    throw FatalError("invalid {} '{}' in {}: expected a value such as 027 or u=rwx,g=rx,o=",
                     umask_property, text, source);
  }
  return ~allowed & 0777;
}

std::optional<std::string> find_xml_property(std::string_view xml, std::string_view name) {
  pugi::xml_document document;
  if (!document.load_buffer(xml.data(), xml.size())) return std::nullopt;
  const pugi::xml_node property = document.find_node([&](pugi::xml_node element) {
    return get_local_name(element) == "property" && get_property_field(element, "name") == name;
  });
  if (!property) return std::nullopt;
  return get_property_field(property, "value");
}

HadoopConfig HadoopConfig::load_default_config() {
  if (const auto directory = get_environment_variable("HADOOP_CONF_DIR"))
    return HadoopConfig(*directory);
  const auto home = get_environment_variable("HADOOP_HOME");
  return HadoopConfig(home ? *home + "/etc/hadoop" : "/etc/hadoop/conf");
}

HadoopConfig::HadoopConfig(fs::path directory) : directory_(std::move(directory)) {
  for (const char* name : {"core-site.xml", "hdfs-site.xml"}) {
    if (!is_missing_file(directory_ / name)) load_file(directory_ / name, 0);
  }
}

void HadoopConfig::load_file(const fs::path& path, int depth) {
  const std::string text = read_file(path, max_file_size);
  pugi::xml_document document;
  if (const auto result = document.load_buffer(text.data(), text.size()); !result) {
    throw FatalError("cannot parse {}, line {}: {}", path.string(),
                     std::ranges::count(text.substr(0, result.offset), '\n') + 1,
                     result.description());
  }
  load_element(document.document_element(), path, depth);
}

// `path` is the file that contains `element`.
void HadoopConfig::load_element(const pugi::xml_node& element, const fs::path& path, int depth) {
  if (depth > max_nesting_depth) {
    throw FatalError("cannot load {}: the nesting depth exceeds {}", path.string(),
                     max_nesting_depth);
  }
  if (get_local_name(element) == "include") return load_include(element, path, depth);
  if (get_local_name(element) != "property") {
    for (const pugi::xml_node child : element) load_element(child, path, depth + 1);
    return;
  }
  const std::string name = get_property_field(element, "name");
  if (final_names_.contains(name)) return;
  properties_[name] = get_property_field(element, "value");
  if (get_property_field(element, "final") == "true") final_names_.insert(name);
}

void HadoopConfig::load_include(const pugi::xml_node& element, const fs::path& path, int depth) {
  const std::string_view reference = element.attribute("href").value();
  const auto included_path = resolve_include_path(reference, path.parent_path());
  if (!included_path) {
    // The message has only the scheme, because the rest of a URL may contain a password.
    throw FatalError("cannot include a {}: URL in {}; copy the file, and include its path",
                     reference.substr(0, reference.find(':')), path.string());
  }
  const pugi::xml_node fallback =
      element.find_child([](pugi::xml_node child) { return get_local_name(child) == "fallback"; });
  if (!is_missing_file(*included_path)) return load_file(*included_path, depth + 1);
  if (!fallback) {
    throw FatalError("cannot include {} in {}: it does not exist", included_path->string(),
                     path.string());
  }
  load_element(fallback, path, depth + 1);
}

std::optional<unsigned> HadoopConfig::get_umask() const {
  const auto text = get_property(std::string(umask_property));
  return text ? std::optional(parse_umask(*text, directory_.string())) : std::nullopt;
}

std::optional<std::string> HadoopConfig::get_property(const std::string& name) const {
  const auto property = properties_.find(name);
  std::string value = property == properties_.end() ? "" : property->second;
  for (int count = 0; count < max_substitutions; ++count) {
    const size_t end = value.find('}', value.find("${"));
    if (end == std::string::npos) break;
    const size_t begin = value.rfind("${", end);
    const std::string reference = value.substr(begin + 2, end - begin - 2);
    std::optional<std::string> replacement;
    if (std::string_view variable = reference; consume_prefix(variable, "env.")) {
      const size_t default_offset = variable.find(":-");
      replacement =
          get_environment_variable(std::string(variable.substr(0, default_offset)).c_str());
      if (!replacement && default_offset != std::string_view::npos)
        replacement = variable.substr(default_offset + 2);
    } else if (const auto referenced = properties_.find(reference);
               referenced != properties_.end()) {
      replacement = referenced->second;
    }
    if (!replacement)
      throw FatalError("cannot expand the property {} in {}: ${{{}}} is not set", name,
                       directory_.string(), reference);
    value.replace(begin, end + 1 - begin, *replacement);
  }
  return value.empty() ? std::nullopt : std::optional(value);
}

bool HadoopConfig::has_nameservice(const std::string& name) const {
  return std::ranges::count(parse_list_property(get_property("dfs.nameservices")), name) > 0 ||
         get_property("dfs.ha.namenodes." + name);
}

std::vector<std::string> HadoopConfig::get_key_suffixes(const std::string& nameservice) const {
  std::vector<std::string> suffixes =
      parse_list_property(get_property("dfs.ha.namenodes." + nameservice));
  for (std::string& node : suffixes) node = fmt::format(".{}.{}", nameservice, node);
  return suffixes.empty() ? std::vector{fmt::format(".{}", nameservice)} : suffixes;
}

// The configured host may be the wildcard 0.0.0.0. Like Hadoop's client, this then uses the host of
// `rpc_address`.
std::string HadoopConfig::resolve_web_address(const std::string& suffix,
                                              const std::string& rpc_address, bool is_https) const {
  const std::string key = is_https ? "dfs.namenode.https-address" : "dfs.namenode.http-address";
  std::string address =
      get_property(key + suffix)
          .value_or(get_property(key).value_or(is_https ? "0.0.0.0:9871" : "0.0.0.0:9870"));
  if (parse_host(address) != "0.0.0.0") return address;
  if (rpc_address.empty())
    throw FatalError("cannot find the address of a NameNode: {} does not define {}{}",
                     (directory_ / "hdfs-site.xml").string(), key, suffix);
  return parse_host(rpc_address) + address.substr(address.rfind(':'));
}

std::vector<std::string> HadoopConfig::resolve_web_addresses(const std::string& authority,
                                                             bool is_https) const {
  const auto get_rpc_address = [&](const std::string& suffix) {
    return get_property("dfs.namenode.rpc-address" + suffix).value_or("");
  };
  const auto matches_authority = [&](const std::string& address) {
    return address == authority || parse_host(address) == authority;
  };
  std::vector<std::string> nameservices = parse_list_property(get_property("dfs.nameservices"));
  if (has_nameservice(authority)) nameservices = {authority};
  for (const std::string& nameservice : nameservices) {
    std::vector<std::string> addresses = get_key_suffixes(nameservice);
    if (nameservice != authority &&
        std::ranges::none_of(addresses, matches_authority, get_rpc_address))
      continue;
    for (std::string& suffix : addresses)
      suffix = resolve_web_address(suffix, get_rpc_address(suffix), is_https);
    return addresses;
  }
  const std::string default_fs =
      get_property("fs.defaultFS").value_or(get_property("fs.default.name").value_or(""));
  const auto parts = split_text(default_fs, '/');
  const bool is_configured = matches_authority(get_rpc_address("")) ||
                             (parts.size() > 2 && matches_authority(std::string(parts[2])));
  return is_configured ? std::vector{resolve_web_address("", authority, is_https)}
                       : std::vector<std::string>();
}

}  // namespace runnel
