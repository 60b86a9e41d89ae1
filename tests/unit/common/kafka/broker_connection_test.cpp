#include "common/kafka/broker_connection.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel::test {
namespace {

using kafka::ApiKey;
using kafka::BrokerConnection;

Clock::time_point make_connection_time(int seconds) {
  return Clock::time_point(std::chrono::seconds(1000 + seconds));
}

bool waits_since(const BrokerConnection& connection, int start_seconds, int now_seconds) {
  return connection.get_wait_start(std::chrono::seconds(1), make_connection_time(now_seconds)) ==
         make_connection_time(start_seconds);
}

}  // namespace

TEST_CASE("a broker is awaited since its last response, excluding the fetch wait") {
  BrokerConnection connection;
  connection.record_request(ApiKey::produce, make_connection_time(0));
  connection.record_request(ApiKey::fetch, make_connection_time(1));
  CHECK(waits_since(connection, 0, 5));
  connection.record_response(ApiKey::produce, true, make_connection_time(6));
  CHECK(waits_since(connection, 7, 20));
  connection.record_response(ApiKey::fetch, true, make_connection_time(21));
  CHECK_FALSE(connection.get_wait_start({}, make_connection_time(21)).has_value());
}

TEST_CASE("a rebalance is not a wait for the broker") {
  BrokerConnection connection;
  connection.record_request(ApiKey::join_group, make_connection_time(0));
  CHECK_FALSE(connection.get_wait_start({}, make_connection_time(60)).has_value());
}

TEST_CASE("a wait for a broker lasts across failures only while the client retries") {
  BrokerConnection connection;
  for (int seconds = 0; seconds <= 20; seconds += 2) {
    connection.record_connecting(make_connection_time(seconds));
    connection.record_disconnected(make_connection_time(seconds));
  }
  CHECK(waits_since(connection, 0, 21));
  CHECK_FALSE(connection.get_wait_start({}, make_connection_time(24)).has_value());
  connection.record_connecting(make_connection_time(30));
  CHECK(waits_since(connection, 30, 40));
}

}  // namespace runnel::test
