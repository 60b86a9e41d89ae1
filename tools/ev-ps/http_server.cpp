#include "tools/ev-ps/http_server.hpp"

#include <utility>  // must precede Asio in Boost 1.74

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "common/log/log.hpp"
#include "tools/ev-ps/reports.hpp"

namespace runnel::ev_ps {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Request = http::request<http::empty_body>;
using Response = http::response<http::string_body>;

constexpr Duration connection_timeout = std::chrono::seconds(10);
constexpr Duration accept_retry_delay{100};
constexpr size_t max_connection_count = 128;
// Requests cannot make ev-ps query the stages more often than this.
constexpr Duration snapshot_lifetime{250};

class HttpServer {
 public:
  HttpServer(asio::io_context& io, const Endpoint& endpoint, const SnapshotFunction& take_snapshot)
      : take_snapshot_(take_snapshot), acceptor_(io), retry_timer_(io) {
    try {
      acceptor_ =
          tcp::acceptor(io, {asio::ip::make_address(endpoint.address.to_string()), endpoint.port});
    } catch (const boost::system::system_error& error) {
      throw SystemError(error.code().value(), "cannot listen on " + endpoint.to_string());
    }
    log::info("listening on {}",
              Endpoint{endpoint.address, acceptor_.local_endpoint().port()}.to_string());
    accept_next_client();
  }

 private:
  struct Connection {
    explicit Connection(tcp::socket accepted_socket)
        : socket(std::move(accepted_socket)), timer(socket.get_executor(), connection_timeout) {}

    tcp::socket socket;
    asio::steady_timer timer;
    boost::beast::flat_buffer buffer;
    Request request;
    Response response;
  };

  void accept_next_client() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (!error) serve_connection(std::make_shared<Connection>(std::move(socket)));
      retry_timer_.expires_after(error ? accept_retry_delay : Duration());
      retry_timer_.async_wait([this](error_code) { accept_next_client(); });
    });
  }

  // At the limit the oldest connection is closed, because a healthy client needs only a moment.
  void serve_connection(const std::shared_ptr<Connection>& connection) {
    const auto close_connection = [](const std::weak_ptr<Connection>& weak_connection) {
      if (const auto open_connection = weak_connection.lock()) open_connection->socket.close();
    };
    std::erase_if(connections_, [](const auto& other) { return other.expired(); });
    if (connections_.size() >= max_connection_count) {
      close_connection(connections_.front());
      connections_.erase(connections_.begin());
    }
    connections_.push_back(connection);
    connection->timer.async_wait([=, weak_connection = connections_.back()](error_code) {
      close_connection(weak_connection);
    });
    http::async_read(connection->socket, connection->buffer, connection->request,
                     [this, connection](error_code error, size_t /*size*/) {
                       if (error) return;
                       connection->response = build_response(connection->request);
                       http::async_write(connection->socket, connection->response,
                                         [connection](error_code, size_t /*size*/) {});
                     });
  }

  const std::vector<Pipeline>& get_pipelines() {
    if (Clock::now() >= snapshot_expiry_time_) {
      pipelines_ = take_snapshot_();
      snapshot_expiry_time_ = Clock::now() + snapshot_lifetime;
    }
    return pipelines_;
  }

  Response build_response(const Request& request) {
    const std::string target(request.target().data(), request.target().size());
    const std::string path = target.substr(0, target.find('?'));
    Response response(http::status::ok, request.version());
    response.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
    response.keep_alive(false);
    if (path != "/metrics" && path != "/healthz") {
      response.result(http::status::not_found);
      response.body() = "the paths are /metrics and /healthz\n";
    } else if (request.method() != http::verb::get && request.method() != http::verb::head) {
      response.result(http::status::method_not_allowed);
      response.set(http::field::allow, "GET, HEAD");
    } else if (path == "/metrics") {
      response.body() = format_metrics(get_pipelines());
    } else {
      const std::string problems = describe_health_problems(get_pipelines());
      response.result(problems.empty() ? http::status::ok : http::status::service_unavailable);
      response.body() = problems.empty() ? "ok\n" : problems;
    }
    response.prepare_payload();
    if (request.method() == http::verb::head) response.body().clear();
    return response;
  }

  const SnapshotFunction& take_snapshot_;
  tcp::acceptor acceptor_;
  asio::steady_timer retry_timer_;
  std::vector<std::weak_ptr<Connection>> connections_;  // the oldest first
  std::vector<Pipeline> pipelines_;
  Clock::time_point snapshot_expiry_time_;
};

}  // namespace

void serve_http(StageContext& context, const Endpoint& endpoint,
                const SnapshotFunction& take_snapshot) {
  asio::io_context io(1);
  HttpServer server(io, endpoint, take_snapshot);
  asio::posix::stream_descriptor shutdown_descriptor(
      io, File::duplicate_descriptor(context.shutdown.get_descriptor(), "an eventfd")
              .release_descriptor());
  shutdown_descriptor.async_wait(asio::posix::descriptor_base::wait_read,
                                 [&io](error_code) { io.stop(); });
  io.run();
}

}  // namespace runnel::ev_ps
