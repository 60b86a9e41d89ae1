#include "common/storage/hdfs/name_node_client.hpp"

#include <fcntl.h>

#include <cstdlib>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/filesystem.hpp"
#include "common/base/units.hpp"
#include "common/log/log.hpp"
#include "common/storage/hdfs/hadoop_config.hpp"
#include "common/storage/hdfs/token_file.hpp"
#include "common/storage/hdfs/webhdfs_response.hpp"
#include "common/storage/storage.hpp"

namespace runnel {
namespace {

constexpr long http_unauthorized = 401;

// With token authentication, `exception` may be wrapped in a SecurityException or a similar one.
bool has_remote_exception(const HttpResponse& response, std::string_view exception) {
  if (response.status < 400) return false;
  const std::string outer = get_exception_name(response);
  const bool may_wrap = outer.empty() || outer == "SecurityException" || outer == "InvalidToken" ||
                        outer == "AuthenticationException";
  return outer == exception || (may_wrap && response.body.find(exception) != std::string::npos);
}

bool is_authentication_failure(const HttpResponse& response) {
  return response.status == http_unauthorized || has_remote_exception(response, "InvalidToken");
}

// Returns why the NameNode did not serve the request, which another one may, or nullopt if it did.
std::optional<std::string> find_failover_cause(const HttpResponse& response) {
  if (has_remote_exception(response, "StandbyException")) return "is a standby NameNode";
  if (has_remote_exception(response, "ObserverRetryOnActiveException")) {
    return "is an Observer NameNode";
  }
  if (!has_remote_exception(response, "RetriableException")) return std::nullopt;
  return fmt::format("is not ready ({})", get_redacted_message(response));
}

HttpClient::Options set_ca_file(HttpClient::Options options, const AuthOptions& auth) {
  options.ca_file = auth.ca_file.value_or("");
  return options;
}

std::string_view get_setup_hint(HttpSetupError::Cause cause) {
  if (cause == HttpSetupError::Cause::not_https) {
    return "use webhdfs://, or the HTTPS port (usually 9871)";
  }
  if (cause == HttpSetupError::Cause::not_http) return "if the port uses TLS, use swebhdfs://";
  return "pass the cluster's certificate authority, in PEM, with --cacert, and use the host name "
         "in the certificate";
}

}  // namespace

NameNodeClient::NameNodeClient(HdfsCluster cluster, std::string root_location, AuthOptions auth,
                               HttpClient::Options http_options)
    : cluster_(std::move(cluster)),
      root_location_(std::move(root_location)),
      auth_(std::move(auth)),
      http_client_(set_ca_file(std::move(http_options), auth_)) {
  for (const auto& path : {auth_.keytab, auth_.ca_file}) {
    if (path) const File readable_file(*path, O_RDONLY);  // throws an error that names the path
  }
  if (auth_.keytab) {  // the Kerberos library then obtains and renews tickets automatically
    ::setenv("KRB5_CLIENT_KTNAME", ("FILE:" + *auth_.keytab).c_str(), 1);
    ::setenv("KRB5CCNAME", "MEMORY:runnel", 1);
  }
  const std::string user = auth_.user.value_or(
      get_environment_variable("HADOOP_USER_NAME").value_or(get_current_user().name));
  credentials_ = auth_.token_file ? load_token_credentials(*auth_.token_file)
                                  : Credentials{"&user.name=" + encode_url_component(user)};
}

NameNodeClient::Credentials NameNodeClient::get_credentials() const {
  const std::scoped_lock lock(credentials_mutex_);
  return credentials_;
}

NameNodeClient::Credentials NameNodeClient::load_token_credentials(const std::string& path) const {
  try {
    const std::string token = parse_token_file(read_file(path, mebibyte), cluster_.name, path);
    return {"&delegation=" + token, false, token};
  } catch (const FatalError& error) {  // the file may be missing or partial while it is replaced
    throw AccessError("{}", error.what());
  }
}

// Returns a delegation token, or Negotiate credentials if the cluster issues none.
NameNodeClient::Credentials NameNodeClient::fetch_kerberos_credentials() {
  Credentials negotiate_credentials{auth_.user ? "&doas=" + encode_url_component(*auth_.user) : "",
                                    true};
  const HttpResponse response =
      send_to_active_node("GET", "/?op=GETDELEGATIONTOKEN", negotiate_credentials);
  if (response.status == http_unauthorized) {
    const std::string& address = get_active_address();
    const std::string message =
        fmt::format("{} requires Kerberos, and accepted no ticket for HTTP/{}; {}", address,
                    address.substr(0, address.rfind(':')),
                    auth_.keytab ? "check --keytab, krb5.conf and the system clock"
                                 : "run kinit, or pass --keytab or --token-file");
    // After an earlier success this can be temporary: the KDC is down, or kinit has yet to be run.
    if (has_had_ticket_) throw RetryableError("{}", message);
    throw AccessError("{}", message);
  }
  has_had_ticket_ = true;
  const auto token = get_json_value<std::string>(response, "/Token/urlString");
  log::debug("authenticated with Kerberos{}", token ? ", and got a delegation token" : "");
  return token ? Credentials{"&delegation=" + *token, false, *token} : negotiate_credentials;
}

void NameNodeClient::renew_credentials(const Credentials& rejected_credentials,
                                       const HttpResponse& rejection) {
  const std::scoped_lock renewal_lock(renewal_mutex_);
  if (get_credentials().query != rejected_credentials.query) return;  // renewed by another thread
  const auto token_file = auth_.token_file || auth_.keytab
                              ? auth_.token_file
                              : get_environment_variable("HADOOP_TOKEN_FILE_LOCATION");
  const Credentials renewed =
      token_file ? load_token_credentials(*token_file) : fetch_kerberos_credentials();
  if (token_file && renewed.token == rejected_credentials.token) {
    const std::string reason = get_redacted_message(rejection);
    throw AccessError(
        "{} rejected the token in {}{}{}; it may have expired, or belong to another cluster",
        get_active_address(), *token_file, reason.empty() ? "" : ": ", reason);
  }
  const std::scoped_lock lock(credentials_mutex_);
  credentials_ = renewed;
}

HttpResponse NameNodeClient::send_request(const char* method, const std::string& target) {
  const Credentials initial = get_credentials();
  HttpResponse response = send_to_active_node(method, target, initial);
  if (!is_authentication_failure(response)) return response;
  renew_credentials(initial, response);
  const Credentials renewed = get_credentials();
  response = send_to_active_node(method, target, renewed);
  if (!is_authentication_failure(response)) return response;
  // This throws AccessError if the token file has not changed again.
  if (!renewed.uses_negotiate && !has_had_ticket_) renew_credentials(renewed, response);
  throw RetryableError("{} rejected the renewed credentials: {}", get_active_address(),
                       get_redacted_message(response));
}

// Fails over to the next NameNode only if the request certainly had no effect. After any other
// failure, the caller decides whether to repeat it.
HttpResponse NameNodeClient::send_to_active_node(const char* method, const std::string& target,
                                                 const Credentials& credentials) {
  const size_t node_count = cluster_.addresses.size();
  const size_t first_index = active_index_;
  std::string causes;
  for (size_t attempt = 0; attempt < node_count; ++attempt) {
    const size_t index = (first_index + attempt) % node_count;
    const std::string& address = cluster_.addresses[index];
    causes += causes.empty() ? "" : "; ";
    try {
      HttpResponse response = send_to_node(index, method, target, credentials);
      const auto cause = find_failover_cause(response);
      if (!cause) {
        if (active_index_.exchange(index) != index) log::debug("using the NameNode {}", address);
        return response;
      }
      const bool needs_other_node = node_count == 1 && cause->ends_with("NameNode");
      causes += fmt::format("{} {}{}", address, *cause,
                            needs_other_node ? "; list all NameNodes, separated by commas" : "");
    } catch (const UnreachableError& error) {
      causes += error.what();
    } catch (const RetryableError&) {
      writable_index_ = no_index;
      active_index_ = (index + 1) % node_count;
      throw;
    }
    writable_index_ = no_index;
  }
  throw RetryableError("{}", causes);
}

HttpResponse NameNodeClient::send_to_node(size_t index, const char* method,
                                          const std::string& target,
                                          const Credentials& credentials) {
  const std::string& address = cluster_.addresses[index];
  if (cluster_.addresses.size() > 1 && writable_index_ != index) {
    // This write changes nothing and needs no permission.
    HttpResponse response =
        send_http_request(build_request("PUT", address, "/webhdfs/v1/?op=MKDIRS", credentials));
    if (find_failover_cause(response)) return response;
    if (!is_authentication_failure(response)) writable_index_ = index;
  }
  return send_http_request(build_request(method, address, "/webhdfs/v1" + target, credentials));
}

HttpRequest NameNodeClient::build_request(const char* method, const std::string& address,
                                          const std::string& target,
                                          const Credentials& credentials) const {
  return {.method = method,
          .url = fmt::format("{}://{}{}{}", cluster_.is_https ? "https" : "http", address, target,
                             credentials.query),
          .uses_negotiate = credentials.uses_negotiate,
          .stall_description =
              fmt::format("the NameNode {} to respond, for {}", address, root_location_)};
}

HttpResponse NameNodeClient::follow_redirect(const char* method, const std::string& url,
                                             const File* body_file) {
  const std::string origin = get_url_origin(url);
  if (cluster_.is_https && !url.starts_with("https://")) {
    throw AccessError("{} redirects to {}, without HTTPS; set dfs.http.policy on the DataNodes too",
                      get_active_address(), origin);
  }
  const bool is_gateway = origin.ends_with("//" + get_active_address());
  HttpRequest request{.method = method,
                      .url = url,
                      .body_file = body_file,
                      .uses_negotiate = is_gateway && get_credentials().uses_negotiate};
  const std::string_view role = is_gateway ? "the gateway" : "the DataNode";
  request.stall_description =
      fmt::format("{} {} to respond, for {}; check it, and the DataNodes that it forwards data to",
                  role, origin, root_location_);
  // HttpFS rejects an upload of any other type.
  if (body_file != nullptr) request.headers = {{"Content-Type", "application/octet-stream"}};
  HttpResponse response;
  try {
    response = send_http_request(request);
  } catch (const UnreachableError& error) {
    throw RetryableError(
        "the DataNode {}; DataNodes must be reachable from this host by name, or else use HttpFS",
        error.what());
  } catch (const RetryableError& error) {
    throw RetryableError("{} {}", role, error.what());
  }
  if (!is_authentication_failure(response)) return response;
  // The retry starts at the NameNode, where the credentials are renewed.
  throw RetryableError("{} rejected the credentials: {}", origin, get_redacted_message(response));
}

unsigned NameNodeClient::get_umask() {
  const std::scoped_lock lock(umask_mutex_);
  try {
    if (!cluster_.umask) cluster_.umask = fetch_server_umask();
  } catch (const RetryableError&) {
    active_index_ = (active_index_ + 1) % cluster_.addresses.size();
    throw;
  }
  return *cluster_.umask;
}

// Every Hadoop daemon serves its configuration at /conf, where no delegation token is accepted.
unsigned NameNodeClient::fetch_server_umask() {
  const std::string& address = get_active_address();
  const HttpResponse response =
      send_http_request(build_request("GET", address, fmt::format("/conf?name={}", umask_property),
                                      has_had_ticket_ ? Credentials{"", true} : get_credentials()));
  if (response.status >= 500 && response.status != 501) {
    throw RetryableError("{} responded with HTTP status {}", address, response.status);
  }
  if (const auto text = find_xml_property(response.body, umask_property)) {
    return parse_umask(*text, address);
  }
  log::warning(
      "cannot read {} from {}/conf (HTTP status {}), so new files get the umask {:03o}; set it in "
      "core-site.xml in $HADOOP_CONF_DIR",
      umask_property, address, response.status, default_umask);
  return default_umask;
}

HttpResponse NameNodeClient::send_http_request(const HttpRequest& request) {
  try {
    return http_client_.send_request(request);
  } catch (const HttpSetupError& error) {
    throw AccessError("{}; {}", error.what(), get_setup_hint(error.get_cause()));
  }
}

}  // namespace runnel
