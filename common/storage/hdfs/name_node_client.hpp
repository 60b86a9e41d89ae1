// Sends authenticated WebHDFS requests to the active NameNode, or to HttpFS. Any thread may call
// it.
//
// If the cluster responds with 401, the client authenticates with Kerberos once and obtains a
// delegation token. Otherwise the NameNode would create and store a token for every file. When a
// token is rejected, the client fetches a new one or reloads the token file. No message contains a
// token.
//
// An Observer NameNode answers reads from a state that may be stale. So among several NameNodes,
// one is read only after it has accepted a write.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/net/http_client.hpp"

namespace runnel {

// The values of --user, --keytab, --token-file and --cacert.
struct AuthOptions {
  std::optional<std::string> user;
  std::optional<std::string> keytab;
  std::optional<std::string> token_file;
  std::optional<std::string> ca_file;
};

struct HdfsCluster {
  std::string name;  // a nameservice, or the authority of the URL
  bool is_https = false;
  std::vector<std::string> addresses;  // the HOST:PORT of each NameNode's web server
  std::optional<unsigned> umask;       // nullopt if only the server's configuration has it
};

class NameNodeClient {
 public:
  // Construct it before other threads read the environment, through which Kerberos is configured.
  // Stall reports name `root_location`. `auth.ca_file` replaces that of `http_options`.
  NameNodeClient(HdfsCluster cluster, std::string root_location, AuthOptions auth,
                 HttpClient::Options http_options);

  // `target` is an encoded path and a query. Throws RetryableError if no NameNode is active, and
  // AccessError if the credentials are rejected.
  HttpResponse send_request(const char* method, const std::string& target);

  // Follows a redirect to a DataNode, or back to HttpFS.
  HttpResponse follow_redirect(const char* method, const std::string& url,
                               const File* body_file = nullptr);

  // Returns the umask of the cluster's clients. HDFS leaves it to the client to apply.
  unsigned get_umask();

  const std::string& get_active_address() const { return cluster_.addresses[active_index_]; }

 private:
  struct Credentials {
    std::string query;  // appended to each URL
    bool uses_negotiate = false;
    std::string token;
  };

  Credentials get_credentials() const;
  Credentials load_token_credentials(const std::string& path) const;
  Credentials fetch_kerberos_credentials();
  void renew_credentials(const Credentials& rejected_credentials, const HttpResponse& rejection);
  HttpResponse send_to_active_node(const char* method, const std::string& target,
                                   const Credentials& credentials);
  HttpResponse send_to_node(size_t index, const char* method, const std::string& target,
                            const Credentials& credentials);
  HttpRequest build_request(const char* method, const std::string& address,
                            const std::string& target, const Credentials& credentials) const;
  HttpResponse send_http_request(const HttpRequest& request);
  unsigned fetch_server_umask();

  static constexpr size_t no_index = SIZE_MAX;

  std::mutex umask_mutex_;  // guards cluster_.umask
  HdfsCluster cluster_;
  std::string root_location_;
  AuthOptions auth_;
  HttpClient http_client_;
  std::atomic<size_t> active_index_ = 0;
  std::atomic<size_t> writable_index_ = no_index;  // the NameNode that accepted the last write
  std::mutex renewal_mutex_;
  std::atomic<bool> has_had_ticket_ = false;
  mutable std::mutex credentials_mutex_;
  Credentials credentials_;
};

}  // namespace runnel
