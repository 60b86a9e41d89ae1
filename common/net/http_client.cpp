#include "common/net/http_client.hpp"

#include <curl/curl.h>
#include <unistd.h>

#include <array>

#include "common/base/environment.hpp"
#include "common/base/library_version.hpp"
#include "common/base/text.hpp"
#include "common/base/unique_handle.hpp"

namespace runnel {
namespace {

const LibraryVersion libcurl_library("libcurl", []() -> std::string {
  return ::curl_version_info(CURLVERSION_NOW)->version;
});

using HeaderList = UniqueHandle<curl_slist, ::curl_slist_free_all>;

// The state of one request, which libcurl passes to the callbacks below.
struct Transfer {
  const HttpClient::Options& options;
  const HttpRequest& request;
  HeaderList headers;
  bool is_cancellable = false;
  std::function<std::shared_ptr<StallWatch>(Clock::time_point start_time)> begin_stall;
  std::shared_ptr<StallWatch> stall_watch;
  curl_off_t transferred_size = 0;
  Clock::time_point progress_time = Clock::now();
  off_t body_offset = 0;
  HttpResponse response;
  bool is_awaiting_response = false;
  bool is_resend_rejected = false;
  bool is_response_too_large = false;
  std::array<char, CURL_ERROR_SIZE> error_text{};
};

size_t append_response_body(char* bytes, size_t /*item_size*/, size_t size, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  transfer.response.body.append(bytes, size);
  transfer.is_response_too_large =
      transfer.response.body.size() > transfer.options.max_response_size;
  return transfer.is_response_too_large ? 0 : size;
}

size_t read_request_body(char* destination, size_t /*item_size*/, size_t max_size, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  const ssize_t size = ::pread(transfer.request.body_file->get_descriptor(), destination, max_size,
                               transfer.body_offset);
  if (size < 0) return CURL_READFUNC_ABORT;
  transfer.body_offset += size;
  return size;
}

size_t handle_response_header(char* /*bytes*/, size_t /*item_size*/, size_t size, void* context) {
  static_cast<Transfer*>(context)->is_awaiting_response = false;
  return size;
}

// libcurl calls this before each send. It resends a request by itself if a pooled connection closes
// without a response, although the server may have applied it. That is safe only for GET.
int check_resend(void* context, char* /*remote_address*/, char* /*local_address*/,
                 int /*remote_port*/, int /*local_port*/) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  const bool is_resend = std::exchange(transfer.is_awaiting_response, true);
  transfer.is_resend_rejected = is_resend && transfer.request.method != "GET";
  return transfer.is_resend_rejected ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

// libcurl calls this at least once a second.
int monitor_progress(void* context, curl_off_t /*download_size*/, curl_off_t downloaded,
                     curl_off_t /*upload_size*/, curl_off_t uploaded) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  const Clock::time_point now = Clock::now();
  if (std::exchange(transfer.transferred_size, downloaded + uploaded) != downloaded + uploaded) {
    transfer.progress_time = now;
    transfer.stall_watch.reset();
  } else if (transfer.begin_stall && !transfer.stall_watch &&
             now - transfer.progress_time >= StallMonitor::report_delay) {
    transfer.stall_watch = transfer.begin_stall(transfer.progress_time);
  }
  return transfer.is_cancellable && transfer.options.is_cancelled() ? 1 : 0;
}

HeaderList build_header_list(const HttpRequest& request) {
  // This removes "Expect: 100-continue". It would cost a round trip, and a DataNode sends "100
  // Continue" without checking the request.
  HeaderList list(::curl_slist_append(nullptr, "Expect:"));
  if (!list) throw std::bad_alloc();
  for (const auto& [name, value] : request.headers) {
    // In libcurl's syntax, "NAME:" removes a header and "NAME;" sends it with an empty value.
    const std::string line = value.empty() ? name + ";" : fmt::format("{}: {}", name, value);
    if (line.find_first_of("\r\n") != std::string::npos) {
      throw FatalError("cannot send a request to {}: the header '{}' contains a line break",
                       get_url_origin(request.url), name);
    }
    if (::curl_slist_append(list.get(), line.c_str()) == nullptr) throw std::bad_alloc();
  }
  return list;
}

void configure_transfer(CURL* curl, Transfer& transfer) {
  const HttpClient::Options& options = transfer.options;
  const HttpRequest& request = transfer.request;
  ::curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  ::curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  ::curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  ::curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer.headers.get());
  ::curl_easy_setopt(curl, CURLOPT_PROXY, "");  // like Hadoop, which ignores $http_proxy
  ::curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  ::curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer.error_text.data());
  ::curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, long{options.connect_timeout.count()});
  ::curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  ::curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, long{options.stall_timeout.count()});
  ::curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append_response_body);
  ::curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  ::curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, handle_response_header);
  ::curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  ::curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, check_resend);
  ::curl_easy_setopt(curl, CURLOPT_PREREQDATA, &transfer);
  ::curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, monitor_progress);
  ::curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  ::curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  if (!options.ca_file.empty()) {
    ::curl_easy_setopt(curl, CURLOPT_CAINFO, options.ca_file.c_str());
    ::curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);  // Debian's default trusts the system's CAs
  }
  if (request.uses_negotiate) {
    ::curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_NEGOTIATE);
    ::curl_easy_setopt(curl, CURLOPT_USERPWD, ":");
  }
  if (request.body_file != nullptr) {
    ::curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    ::curl_easy_setopt(curl, CURLOPT_READFUNCTION, read_request_body);
    ::curl_easy_setopt(curl, CURLOPT_READDATA, &transfer);
    ::curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE,
                       curl_off_t{request.body_file->get_status().st_size});
  }
}

[[noreturn]] void throw_transfer_error(CURLcode result, const Transfer& transfer, bool has_sent) {
  using Cause = HttpSetupError::Cause;
  const std::string origin = get_url_origin(transfer.request.url);
  const std::string_view reason =
      transfer.error_text[0] != 0 ? transfer.error_text.data() : ::curl_easy_strerror(result);
  if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) {
    throw HttpSetupError(Cause::untrusted_certificate,
                         fmt::format("cannot verify the certificate of {}: {}", origin, reason));
  }
  if (result == CURLE_SSL_CONNECT_ERROR &&
      reason.find("wrong version number") != std::string_view::npos) {
    throw HttpSetupError(Cause::not_https,
                         fmt::format("cannot connect to {}: the port does not use TLS", origin));
  }
  if (result == CURLE_UNSUPPORTED_PROTOCOL || result == CURLE_WEIRD_SERVER_REPLY) {
    throw HttpSetupError(Cause::not_http,
                         fmt::format("cannot parse the response of {}: it is not HTTP", origin));
  }
  if (transfer.is_response_too_large) {
    throw RetryableError("{}: the response exceeds {} bytes", origin,
                         transfer.options.max_response_size);
  }
  if (transfer.is_resend_rejected) {
    throw RetryableError("{}: the connection closed without a response", origin);
  }
  if (!has_sent) throw UnreachableError("{}: {}", origin, reason);
  throw RetryableError("{}: {}", origin, reason);
}

}  // namespace

struct HttpClient::Handle {
  UniqueHandle<CURL, ::curl_easy_cleanup> curl{::curl_easy_init()};
};

HttpClient::HttpClient(Options options) : options_(std::move(options)) {
  if (options_.ca_file.empty()) options_.ca_file = find_system_ca_file().value_or("");
  if (const CURLcode result = ::curl_global_init(CURL_GLOBAL_DEFAULT); result != CURLE_OK) {
    throw FatalError("cannot initialize libcurl: {}", ::curl_easy_strerror(result));
  }
}

HttpClient::~HttpClient() = default;

std::unique_ptr<HttpClient::Handle> HttpClient::acquire_handle() {
  if (const std::scoped_lock lock(mutex_); !idle_handles_.empty()) {
    std::unique_ptr<Handle> handle = std::move(idle_handles_.back());
    idle_handles_.pop_back();
    return handle;
  }
  auto handle = std::make_unique<Handle>();
  if (!handle->curl) throw std::bad_alloc();
  return handle;
}

void HttpClient::release_handle(std::unique_ptr<Handle> handle) {
  ::curl_easy_reset(handle->curl.get());  // keeps the connections and the TLS sessions
  const std::scoped_lock lock(mutex_);
  idle_handles_.push_back(std::move(handle));
}

// Concurrent requests that wait for one server share a watch, so that it is reported once.
std::shared_ptr<StallWatch> HttpClient::share_stall_watch(const std::string& description,
                                                          Clock::time_point start_time) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(stall_watches_, [](const auto& entry) { return entry.second.expired(); });
  if (auto watch = stall_watches_[description].lock()) return watch;
  auto watch = std::make_shared<StallWatch>(*options_.stalls);
  watch->begin_wait(description, start_time);
  stall_watches_[description] = watch;
  return watch;
}

HttpResponse HttpClient::send_request(const HttpRequest& request) {
  Transfer transfer{options_, request, build_header_list(request),
                    options_.is_cancelled && !options_.is_cancelled()};
  if (options_.stalls != nullptr && !request.stall_description.empty()) {
    transfer.begin_stall = [&](Clock::time_point start_time) {
      return share_stall_watch(request.stall_description, start_time);
    };
  }
  std::unique_ptr<Handle> handle = acquire_handle();
  CURL* const curl = handle->curl.get();
  configure_transfer(curl, transfer);
  const CURLcode result = ::curl_easy_perform(curl);

  char* redirect_url = nullptr;
  long sent_size = 0;
  ::curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &transfer.response.status);
  ::curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirect_url);
  ::curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent_size);
  if (redirect_url != nullptr) transfer.response.redirect_url = redirect_url;
  release_handle(std::move(handle));

  if (result == CURLE_AUTH_ERROR) return {.status = 401};  // there is no ticket to send
  if (result != CURLE_OK) throw_transfer_error(result, transfer, sent_size > 0);
  return std::move(transfer.response);
}

std::string get_url_origin(const std::string& url) {
  return url.substr(0, url.find_first_of("/?", url.find("//") + 2));
}

std::string encode_url_component(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const bool is_safe =
        is_letter(c) || is_digit(c) || std::string_view("-._~/=").find(c) != std::string_view::npos;
    encoded += is_safe ? std::string(1, c) : fmt::format("%{:02X}", c & 0xFF);
  }
  return encoded;
}

}  // namespace runnel
