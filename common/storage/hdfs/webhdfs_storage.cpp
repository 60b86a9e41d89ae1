#include "common/storage/hdfs/webhdfs_storage.hpp"

#include <fcntl.h>

#include <algorithm>
#include <initializer_list>

#include "common/base/error.hpp"
#include "common/base/system_calls.hpp"
#include "common/base/text.hpp"
#include "common/storage/hdfs/webhdfs_response.hpp"

namespace runnel {
namespace {

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

// A message quotes paths, which contain senders' text. That text must not decide the error's class.
std::string remove_path_names(std::string_view message, std::string_view location) {
  std::string result(message);
  for (const std::string_view name : split_text(location, '/')) {
    if (name.empty()) continue;
    const std::string component = fmt::format("/{}", name);
    for (size_t index = 0; (index = result.find(component, index)) != std::string::npos;)
      result.erase(++index, name.size());
  }
  return result;
}

// Nearly every failure has status 403, or 500 from HttpFS, so only the exception classifies it. One
// that is not listed here is retried: safe mode, no DataNode, any plain IOException.
[[noreturn]] void throw_remote_exception(const std::string& location, std::string_view exception,
                                         std::string_view full_message) {
  const std::string text = fmt::format("{}: {}: {}", location, exception, full_message);
  const std::string message = remove_path_names(full_message, location);
  // With permissions enabled, a file in the middle of a path causes an AccessControlException.
  if (contains_any(exception, {"ParentNotDirectory", "FileAlreadyExists"}) ||
      contains_any(message, {"is not a directory"})) {
    throw NotADirectoryError("{}", text);
  }
  if (contains_any(message, {"can't be moved", "no eligible destination"})) {
    throw CrossDeviceError("{}", text);
  }
  if (contains_any(exception, {"QuotaExceeded", "QuotaByStorageType"})) {
    throw QuotaError("{}; free some space, or raise the quota", text);
  }
  if (contains_any(exception, {"MaxDirectoryItems"})) {
    throw QuotaError("{}; split the directory in the template, or raise --roll-interval", text);
  }
  if (contains_any(message, {"Permission denied: ", "DECRYPT_EEK"})) {
    throw PathRefusedError("{}; grant access, or pass another --user", text);
  }
  if (contains_any(exception, {"InvalidPath", "PathComponentTooLong", "SnapshotAccessControl"})) {
    throw PathRefusedError("{}", text);
  }
  if (contains_any(message, {"impersonate"})) {
    throw AccessError("{}; allow the impersonation in hadoop.proxyuser.*, or omit --user", text);
  }
  if (contains_any(message, {"does not belong to the domain", "user.name"})) {
    throw FatalError(
        "{}; HDFS does not accept this user name, which is the numeric id if the account has no "
        "name; pass --user NAME, or set HADOOP_USER_NAME",
        text);
  }
  if (contains_any(exception, {"AccessControl", "Authentication", "Authorization", "Security"})) {
    throw AccessError("{}", text);
  }
  if (contains_any(exception, {"IllegalArgument"})) throw FatalError("{}", text);
  throw RetryableError("{}", text);
}

}  // namespace

WebHdfsStorage::WebHdfsStorage(std::string display_prefix, std::string root, HdfsCluster cluster,
                               AuthOptions auth, HttpClient::Options http_options)
    : display_prefix_(std::move(display_prefix)),
      root_(std::move(root)),
      name_node_client_(std::move(cluster), display_prefix_ + root_, std::move(auth),
                        std::move(http_options)) {}

std::string WebHdfsStorage::format_location(const std::string& path) const {
  return display_prefix_ + root_ + path;
}

HttpResponse WebHdfsStorage::send_operation(const char* method, const std::string& path,
                                            const std::string& operation) {
  return name_node_client_.send_request(
      method, fmt::format("{}?op={}", encode_url_component(root_ + path), operation));
}

void WebHdfsStorage::throw_response_error(const HttpResponse& response,
                                          const std::string& path) const {
  const std::string exception = get_exception_name(response);
  if (exception.empty()) {
    const std::string text = fmt::format("{} responded with HTTP status {}",
                                         name_node_client_.get_active_address(), response.status);
    if (response.status >= 500) throw RetryableError("{}", text);
    if (response.status == 403) throw AccessError("{}; check the credentials", text);
    throw AccessError("{}; use the NameNode's HTTP port (usually 9870), or that of HttpFS (14000)",
                      text);
  }
  throw_remote_exception(format_location(path), exception, get_redacted_message(response));
}

bool WebHdfsStorage::send_boolean_operation(const char* method, const std::string& path,
                                            const std::string& operation) {
  const HttpResponse response = send_operation(method, path, operation);
  const auto result = get_json_value<bool>(response, "/boolean");
  if (!result) throw_response_error(response, path);
  return *result;
}

// Like Hadoop's client, this sends both values. The NameNode uses the unmasked one below a default
// ACL, and ignores the umask there.
std::string WebHdfsStorage::format_permissions(unsigned mode) {
  return fmt::format("&permission={:o}&unmaskedpermission={:o}",
                     mode & ~name_node_client_.get_umask(), mode);
}

void WebHdfsStorage::create_directory(const std::string& path) {
  send_boolean_operation("PUT", path, "MKDIRS" + format_permissions(0777));
}

void WebHdfsStorage::upload_file(const std::filesystem::path& local_path, const std::string& path,
                                 FileAccess access) {
  create_file(path, File(local_path, O_RDONLY), access);
}

void WebHdfsStorage::write_file(const std::string& path, std::string_view contents) {
  const File memory_file(create_memory_file("upload"), "an in-memory file");
  memory_file.write_bytes(contents);
  create_file(path, memory_file, FileAccess::inherited);
}

void WebHdfsStorage::create_file(const std::string& path, const File& body_file,
                                 FileAccess access) {
  // Without SYNC_BLOCK, a DataNode acknowledges data that is only in its page cache.
  const HttpResponse redirect =
      send_operation("PUT", path,
                     "CREATE&overwrite=false&createflag=CREATE,SYNC_BLOCK" +
                         format_permissions(access == FileAccess::owner_only ? 0600 : 0666));
  if (redirect.redirect_url.empty()) throw_response_error(redirect, path);
  const HttpResponse response =
      name_node_client_.follow_redirect("PUT", redirect.redirect_url, &body_file);
  if (response.status != 201) throw_response_error(response, path);
  // HDFS closes an interrupted upload like a complete one, so only the size reveals it.
  const uint64_t expected_size = body_file.get_status().st_size;
  if (const auto size = get_file_size(path); size != expected_size) {
    throw RetryableError("{}: the upload has {} of {} bytes", format_location(path),
                         size.value_or(0), expected_size);
  }
}

bool WebHdfsStorage::move_if_absent(const std::string& source_path,
                                    const std::string& target_path) {
  const std::string operation = "RENAME&destination=" + encode_url_component(root_ + target_path);
  if (send_boolean_operation("PUT", source_path, operation)) return true;
  // RENAME also returns false if the target's parent directory is missing.
  create_directory(get_parent_path(target_path));
  return send_boolean_operation("PUT", source_path, operation);
}

std::optional<HttpResponse> WebHdfsStorage::fetch_file_status(const std::string& path) {
  HttpResponse response = send_operation("GET", path, "GETFILESTATUS");
  if (get_json_value<uint64_t>(response, "/FileStatus/length")) return response;
  if (get_exception_name(response) != "FileNotFoundException") throw_response_error(response, path);
  return std::nullopt;
}

std::optional<uint64_t> WebHdfsStorage::get_file_size(const std::string& path) {
  const auto status = fetch_file_status(path);
  return status ? get_json_value<uint64_t>(*status, "/FileStatus/length") : std::nullopt;
}

std::optional<DirectoryAttributes> WebHdfsStorage::get_directory_attributes(
    const std::string& path) {
  const auto status = fetch_file_status(path);
  if (!status) return std::nullopt;
  const auto get_text = [&](const std::string& field) {
    return get_json_value<std::string>(*status, "/FileStatus/" + field).value_or("");
  };
  const auto has_flag = [&](const std::string& field) {
    return get_json_value<bool>(*status, "/FileStatus/" + field).value_or(false);
  };
  if (get_text("type") != "DIRECTORY") {
    throw NotADirectoryError("{} is not a directory", format_location(path));
  }
  const std::string zone = has_flag("encBit") ? fetch_encryption_zone(path) : "";
  return DirectoryAttributes{
      .inherited = fmt::format(
          "{} {} {} {} {} {}", get_text("group"), get_text("ecPolicy"), has_flag("encBit"),
          get_json_value<int64_t>(*status, "/FileStatus/storagePolicy").value_or(0), zone,
          has_flag("aclBit") ? fetch_default_acl(path) : ""),
      .encryption_zone = zone,
      .mode = parse_integer<unsigned>(get_text("permission"), 8).value_or(0)};
}

// A zone requires a key provider. An older server does not answer, and may have one.
bool WebHdfsStorage::may_have_encryption_zones() {
  const HttpResponse response = name_node_client_.send_request("GET", "/?op=GETSERVERDEFAULTS");
  return get_json_value<std::string>(response, "/FsServerDefaults/keyProviderUri") != "";
}

std::string WebHdfsStorage::fetch_default_acl(const std::string& directory) {
  const HttpResponse response = send_operation("GET", directory, "GETACLSTATUS");
  if (response.status != 200) throw_response_error(response, directory);
  std::string acl;
  for (size_t index = 0;; ++index) {
    const auto entry =
        get_json_value<std::string>(response, fmt::format("/AclStatus/entries/{}", index));
    if (!entry) return acl;
    if (entry->starts_with("default:")) acl += *entry + ",";
  }
}

// WebHDFS has no operation that returns the zone of a path. But a file cannot leave its zone, so
// its trash directory is ZONE/.Trash/USER.
std::string WebHdfsStorage::fetch_encryption_zone(const std::string& directory) {
  const HttpResponse response = send_operation("GET", join_path(directory, "file"), "GETTRASHROOT");
  const auto trash_path = get_json_value<std::string>(response, "/Path");
  if (!trash_path) throw_response_error(response, directory);
  std::string_view zone = std::string_view(*trash_path).substr(0, trash_path->rfind("/.Trash"));
  const bool is_below_root = consume_prefix(zone, root_) && !trash_path->ends_with("/.Trash");
  return is_below_root ? std::string(zone) : "";
}

std::optional<std::string> WebHdfsStorage::read_file_if_exists(const std::string& path) {
  HttpResponse response = send_operation("GET", path, "OPEN");
  if (!response.redirect_url.empty()) {
    response = name_node_client_.follow_redirect("GET", response.redirect_url);
  }
  if (response.status == 200) return std::move(response.body);
  if (get_exception_name(response) != "FileNotFoundException") throw_response_error(response, path);
  return std::nullopt;
}

Storage::Listing WebHdfsStorage::list_files(const std::string& directory) {
  const HttpResponse response = send_operation("GET", directory, "LISTSTATUS");
  Listing listing;
  if (response.status != 200 && get_exception_name(response) == "FileNotFoundException") {
    return listing;
  }
  json::Parser parser;
  auto document = parser.parse_document(response.body);
  simdjson::ondemand::array entries;
  if (document.at_pointer("/FileStatuses/FileStatus").get(entries) != simdjson::SUCCESS) {
    throw_response_error(response, directory);
  }
  for (simdjson::ondemand::object entry : entries) {
    const uint64_t size = entry["length"];
    listing.emplace(std::string_view(entry["pathSuffix"]), size);
  }
  return listing;
}

void WebHdfsStorage::remove_file(const std::string& path) {
  send_boolean_operation("DELETE", path, "DELETE");
}

}  // namespace runnel
