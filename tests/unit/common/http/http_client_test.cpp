#include "common/net/http_client.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <atomic>
#include <latch>
#include <list>
#include <thread>

#include "common/base/filesystem.hpp"
#include "common/base/text.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel::test {
namespace {

std::string format_response(std::string_view body, std::string_view status_and_headers = "200 OK") {
  return fmt::format("HTTP/1.1 {}\r\nContent-Length: {}\r\n\r\n{}", status_and_headers, body.size(),
                     body);
}

std::string echo_request(const std::string& request) { return format_response(request); }

// A socket that is bound to a free loopback port. It rejects connections until it listens.
struct LoopbackSocket {
  LoopbackSocket() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* const generic_address = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    REQUIRE(::bind(file.get_descriptor(), generic_address, size) == 0);
    REQUIRE(::getsockname(file.get_descriptor(), generic_address, &size) == 0);
    origin = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  }

  File file{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "a test socket"};
  std::string origin;
};

// An HTTP/1.1 server that counts its connections. Its clients must be destroyed before it.
class TestHttpServer {
 public:
  // Returns the response to a whole request, or an empty string to close the connection instead.
  using Handler = std::function<std::string(const std::string& request)>;

  explicit TestHttpServer(Handler handler) : handler_(std::move(handler)) {
    REQUIRE(::listen(socket_.file.get_descriptor(), SOMAXCONN) == 0);
    accept_thread_ = std::jthread([this] { accept_connections(); });
  }
  TestHttpServer(const TestHttpServer&) = delete;
  ~TestHttpServer() { ::shutdown(socket_.file.get_descriptor(), SHUT_RDWR); }

  const std::string& get_origin() const { return socket_.origin; }
  int get_connection_count() const { return connection_count_; }

 private:
  void accept_connections() {
    std::list<std::jthread> connection_threads;
    for (;;) {
      const int descriptor =
          ::accept4(socket_.file.get_descriptor(), nullptr, nullptr, SOCK_CLOEXEC);
      if (descriptor < 0) return;
      ++connection_count_;
      connection_threads.emplace_back(
          [this, descriptor] { serve_connection(File(descriptor, "a test connection")); });
    }
  }

  static bool is_complete_request(std::string_view request) {
    constexpr std::string_view length_prefix = "Content-Length: ";
    const size_t headers_end = request.find("\r\n\r\n");
    if (headers_end == std::string_view::npos) return false;
    std::string_view length_text =
        request.substr(std::min(request.find(length_prefix), headers_end));
    consume_prefix(length_text, length_prefix);
    const size_t body_size = parse_digits(take_digits(length_text, 9));
    return request.size() >= headers_end + 4 + body_size;
  }

  void serve_connection(const File& connection) const {
    std::string request;
    for (std::array<char, 4096> block{};;) {
      const ssize_t size = ::recv(connection.get_descriptor(), block.data(), block.size(), 0);
      if (size <= 0) return;
      request.append(block.data(), size);
      if (!is_complete_request(request)) continue;
      const std::string response = handler_(std::exchange(request, {}));
      if (response.empty()) return;
      ::send(connection.get_descriptor(), response.data(), response.size(), MSG_NOSIGNAL);
    }
  }

  Handler handler_;
  LoopbackSocket socket_;
  std::atomic<int> connection_count_ = 0;
  std::jthread accept_thread_;
};

}  // namespace

TEST_CASE("an HTTP request has its method, headers and body, and the next inherits none of them") {
  const TestHttpServer server(echo_request);
  const TemporaryDirectory directory;
  const std::string body(100'000, 'x');
  replace_file(directory.get_path() / "body", body);
  const File body_file(directory.get_path() / "body", O_RDONLY);
  HttpClient client({});

  const HttpResponse upload = client.send_request(
      {"PUT", server.get_origin() + "/a?b=c", {{"X-Name", "value"}, {"X-Empty", ""}}, &body_file});
  CHECK(upload.status == 200);
  CHECK(upload.body.starts_with("PUT /a?b=c HTTP/1.1\r\n"));
  CHECK(upload.body.find("\r\nX-Name: value\r\nX-Empty:\r\n") != std::string::npos);
  CHECK(upload.body.find("Expect") == std::string::npos);
  CHECK(upload.body.ends_with("\r\n\r\n" + body));

  const HttpResponse next = client.send_request({"GET", server.get_origin()});
  CHECK(next.body.starts_with("GET / HTTP/1.1\r\n"));
  CHECK(next.body.find("X-Name") == std::string::npos);
  CHECK(next.body.ends_with("\r\n\r\n"));

  CHECK(throws_error_containing("the header 'X-Name' contains a line break", [&] {
    client.send_request({"GET", server.get_origin(), {{"X-Name", "a\r\nX-Other: b"}}});
  }));
}

TEST_CASE("an HTTP connection is reused after the thread that opened it has exited") {
  const TestHttpServer first_server(echo_request);
  const TestHttpServer second_server(echo_request);
  HttpClient client({});
  for (int i = 0; i < 5; ++i) {
    const std::jthread thread([&] {
      client.send_request({"GET", first_server.get_origin()});
      client.send_request({"GET", second_server.get_origin()});
    });
  }
  CHECK(first_server.get_connection_count() == 1);
  CHECK(second_server.get_connection_count() == 1);
}

TEST_CASE("the number of HTTP connections is the peak number of concurrent requests") {
  constexpr int thread_count = 4;
  std::optional<std::latch> all_requests_arrived;
  const TestHttpServer server([&](const std::string& request) {
    all_requests_arrived->arrive_and_wait();
    return echo_request(request);
  });
  HttpClient client({});
  for (int iteration = 0; iteration < 3; ++iteration) {
    all_requests_arrived.emplace(thread_count);
    std::list<std::jthread> threads;
    for (int i = 0; i < thread_count; ++i) {
      threads.emplace_back([&] { client.send_request({"GET", server.get_origin()}); });
    }
  }
  CHECK(server.get_connection_count() == thread_count);
}

TEST_CASE("only a GET is resent if a pooled connection closes without a response") {
  std::atomic<int> request_count = 0;
  const TestHttpServer server([&](const std::string& request) {
    return ++request_count == 2 ? "" : echo_request(request);
  });
  HttpClient client({});
  REQUIRE(client.send_request({"GET", server.get_origin()}).status == 200);

  const auto check_put_fails = [&](const File* body_file) {
    CHECK_THROWS_AS(client.send_request({"PUT", server.get_origin(), {}, body_file}),
                    RetryableError);
    CHECK(request_count == 2);
  };
  const TemporaryDirectory directory;
  const File body_file(directory.get_path() / "body", O_RDWR | O_CREAT);
  SECTION("GET") {
    CHECK(client.send_request({"GET", server.get_origin()}).status == 200);
    CHECK(request_count == 3);
  }
  SECTION("PUT without a body") { check_put_fails(nullptr); }
  SECTION("PUT with an empty body") { check_put_fails(&body_file); }
  SECTION("PUT with a body, which a retry by the caller sends whole") {
    body_file.write_bytes("contents");
    check_put_fails(&body_file);
    CHECK(client.send_request({"PUT", server.get_origin(), {}, &body_file})
              .body.ends_with("\r\n\r\ncontents"));
  }
}

TEST_CASE("an HTTP redirect is returned and not followed") {
  const TestHttpServer server([](const std::string&) {
    return format_response("", "307 Temporary Redirect\r\nLocation: /target");
  });
  const HttpResponse response = HttpClient({}).send_request({"GET", server.get_origin()});
  CHECK(response.status == 307);
  CHECK(response.redirect_url == server.get_origin() + "/target");
}

TEST_CASE("an HTTP failure shows whether the request was sent, and does not quote the query") {
  const auto classify_failure = [](const std::string& origin) -> std::string {
    try {
      HttpClient({.max_response_size = 10}).send_request({"GET", origin + "/?token=secret"});
    } catch (const Error& error) {
      const std::string_view message = error.what();
      CHECK(message.find(origin) != std::string_view::npos);
      CHECK(message.find("secret") == std::string_view::npos);
      if (dynamic_cast<const UnreachableError*>(&error) != nullptr) return "unsent";
      return dynamic_cast<const RetryableError*>(&error) != nullptr ? "sent" : "permanent";
    }
    return "no error";
  };
  const auto classify_response = [&](const std::string& response) {
    const TestHttpServer server([&](const std::string&) { return response; });
    return classify_failure(server.get_origin());
  };
  CHECK(classify_failure(LoopbackSocket().origin) == "unsent");
  CHECK(classify_response("") == "sent");
  CHECK(classify_response(format_response("11 bytes...")) == "sent");
  CHECK(classify_response(format_response("10 bytes..")) == "no error");
  CHECK(classify_response("this is not HTTP\r\n") == "permanent");
}

TEST_CASE("cancellation aborts a running HTTP request, but not one that starts later") {
  std::atomic<bool> is_cancelled = false;
  std::latch request_failed(1);
  const TestHttpServer server([&](const std::string& request) {
    if (!is_cancelled.exchange(true)) request_failed.wait();
    return echo_request(request);
  });
  HttpClient client({.is_cancelled = [&] { return is_cancelled.load(); }});
  CHECK_THROWS_AS(client.send_request({"GET", server.get_origin()}), RetryableError);
  request_failed.count_down();
  CHECK(client.send_request({"GET", server.get_origin()}).status == 200);
}

TEST_CASE("URL components are percent-encoded, except for '/' and '='") {
  CHECK(encode_url_component("/a=b/c d&e?%错") == "/a=b/c%20d%26e%3F%25%E9%94%99");
}

}  // namespace runnel::test
