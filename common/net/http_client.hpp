// A blocking HTTP client on libcurl, with a connection pool that all threads share.
//
// The pool holds libcurl handles, each with its open connections. A request takes the most recently
// used idle handle, so the number of connections to a server never exceeds the peak number of
// concurrent requests. libcurl's shared connection cache is not an alternative: it does not support
// concurrent threads.
//
// Only a GET is ever resent. Any other request whose response is lost fails, so that the caller,
// which knows whether it is idempotent, decides whether to repeat it.
//
// Redirects are not followed, and proxies are not used. No error message contains a URL's path or
// query, because a query may contain a token.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/units.hpp"
#include "common/process/stall.hpp"

namespace runnel {

struct HttpRequest {
  std::string method;
  std::string url;
  std::vector<std::pair<std::string, std::string>> headers;  // names and values
  const File* body_file = nullptr;                           // sent whole, from offset 0
  bool uses_negotiate = false;                               // Kerberos authentication (SPNEGO)
  std::string stall_description;  // for StallWatch; empty to report no stall
};

struct HttpResponse {
  long status = 0;
  std::string redirect_url;  // empty unless the response is a redirect
  std::string body;
};

// No byte of the request was sent, so it had no effect.
struct UnreachableError : RetryableError {
  using RetryableError::RetryableError;
};

// The URL or the trust settings do not match the server, so a retry cannot succeed.
class HttpSetupError : public FatalError {
 public:
  enum class Cause { untrusted_certificate, not_https, not_http };

  HttpSetupError(Cause cause, std::string_view message)
      : FatalError("{}", message), cause_(cause) {}

  Cause get_cause() const { return cause_; }

 private:
  Cause cause_;
};

class HttpClient {
 public:
  struct Options {
    std::string ca_file;  // in PEM; if empty, the system's certificate authorities are trusted
    Duration connect_timeout = std::chrono::seconds(10);
    std::chrono::seconds stall_timeout{60};  // for a transfer that makes no progress
    size_t max_response_size = 256 * mebibyte;
    // Polled about once a second by each running request, which fails when this becomes true. A
    // request that starts after that is the caller's last attempt, and is not cancelled.
    std::function<bool()> is_cancelled;
    // Gets each request that transfers no byte for StallMonitor::report_delay. It may be null.
    StallMonitor* stalls = nullptr;
  };

  // Construct it before other threads use libcurl, whose initialization is not always thread-safe.
  explicit HttpClient(Options options);
  HttpClient(const HttpClient&) = delete;
  ~HttpClient();

  // Returns a response of any status; 401 also if `uses_negotiate` is set and there is no ticket.
  // Throws RetryableError if no complete response arrives, or HttpSetupError. Any thread may call
  // it.
  HttpResponse send_request(const HttpRequest& request);

 private:
  struct Handle;

  std::shared_ptr<StallWatch> share_stall_watch(const std::string& description,
                                                Clock::time_point start_time);
  std::unique_ptr<Handle> acquire_handle();
  void release_handle(std::unique_ptr<Handle> handle);

  Options options_;
  std::mutex mutex_;  // guards the members below
  std::vector<std::unique_ptr<Handle>> idle_handles_;
  std::map<std::string, std::weak_ptr<StallWatch>> stall_watches_;  // by description
};

// Returns the "SCHEME://HOST:PORT" prefix of `url`.
std::string get_url_origin(const std::string& url);

// Percent-encodes a path or a query value. '/' and '=' are kept, as some Hadoop versions require.
std::string encode_url_component(std::string_view text);

}  // namespace runnel
