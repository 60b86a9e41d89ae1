// Storage in HDFS, through the WebHDFS REST API. It uses only operations that HttpFS also supports.
#pragma once

#include <string>

#include "common/storage/file_system_storage.hpp"
#include "common/storage/hdfs/name_node_client.hpp"

namespace runnel {

class WebHdfsStorage : public FileSystemStorage {
 public:
  // `display_prefix` is the "SCHEME://CLUSTER" of each location. `root` starts and ends with '/'.
  // The other parameters are those of NameNodeClient.
  WebHdfsStorage(std::string display_prefix, std::string root, HdfsCluster cluster,
                 AuthOptions auth, HttpClient::Options http_options);

  std::string format_location(const std::string& path) const override;
  // Closing one file can take more than a second, even if it has a single byte.
  size_t get_max_concurrency() const override { return 64; }
  bool may_have_encryption_zones() override;
  void create_directory(const std::string& path) override;
  std::optional<DirectoryAttributes> get_directory_attributes(const std::string& path) override;
  void upload_file(const std::filesystem::path& local_path, const std::string& path,
                   FileAccess access) override;
  void write_file(const std::string& path, std::string_view contents) override;
  std::optional<uint64_t> get_file_size(const std::string& path) override;
  std::optional<std::string> read_file_if_exists(const std::string& path) override;
  Listing list_files(const std::string& directory) override;
  void remove_file(const std::string& path) override;

 private:
  bool move_if_absent(const std::string& source_path, const std::string& target_path) override;
  void create_file(const std::string& path, const File& body_file, FileAccess access);
  std::string format_permissions(unsigned mode);
  std::optional<HttpResponse> fetch_file_status(const std::string& path);
  std::string fetch_default_acl(const std::string& directory);
  std::string fetch_encryption_zone(const std::string& directory);
  HttpResponse send_operation(const char* method, const std::string& path,
                              const std::string& operation);
  bool send_boolean_operation(const char* method, const std::string& path,
                              const std::string& operation);
  [[noreturn]] void throw_response_error(const HttpResponse& response,
                                         const std::string& path) const;

  std::string display_prefix_;
  std::string root_;
  NameNodeClient name_node_client_;
};

}  // namespace runnel
