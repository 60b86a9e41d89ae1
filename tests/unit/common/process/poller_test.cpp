#include "common/process/poller.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "tests/support/unit_test.hpp"

namespace runnel::test {

TEST_CASE("a poller reports ready descriptors with their labels, also when it is nested") {
  const EventFd first;
  const EventFd second;
  Poller inner{first.get_descriptor(), -1};
  inner.add_descriptor(second.get_descriptor(), UINT32_MAX);
  Poller outer{inner.get_descriptor()};
  CHECK(inner.poll_events().empty());
  CHECK(outer.poll_events().empty());

  second.notify_waiters();
  CHECK(outer.wait_until().is_readable(inner.get_descriptor()));
  const Poller::Events& events = inner.wait_until();
  REQUIRE(events.size() == 1);
  CHECK(events[0].label == UINT32_MAX);
  CHECK(events.is_readable(second.get_descriptor()));
  CHECK_FALSE(events.is_readable(first.get_descriptor()));
}

TEST_CASE("a poller reports a hang-up only while the descriptor has an interest") {
  std::array<int, 2> ends{};
  REQUIRE(::pipe(ends.data()) == 0);
  const File read_end(ends[0], "a pipe");
  ::close(ends[1]);
  Poller poller{ends[0]};
  poller.set_interest(ends[0], Poller::Interest::none);
  CHECK(poller.poll_events().empty());
  poller.set_interest(ends[0], Poller::Interest::read);
  CHECK(poller.poll_events().is_readable(ends[0]));
}

TEST_CASE("a poller distinguishes a writable descriptor from a readable one") {
  const EventFd event;
  Poller poller{event.get_descriptor()};
  poller.set_interest(event.get_descriptor(), Poller::Interest::read_write);
  CHECK(poller.poll_events().size() == 1);
  CHECK_FALSE(poller.poll_events().is_readable(event.get_descriptor()));
}

TEST_CASE("a file that epoll does not support is always readable") {
  const TemporaryDirectory directory;
  for (const auto& path : {directory.get_path() / "file", std::filesystem::path("/dev/null")}) {
    const File file(path, O_RDWR | O_CREAT);
    Poller poller{file.get_descriptor()};
    CHECK(poller.wait_until().is_readable(file.get_descriptor()));
    poller.remove_descriptor(file.get_descriptor());
    CHECK(poller.poll_events().empty());
  }
}

TEST_CASE("a shutdown request wakes a poller once") {
  ShutdownToken shutdown(Duration(1000));
  Poller poller;
  poller.watch_shutdown(shutdown);
  Poller observer{poller.get_descriptor()};
  CHECK(observer.poll_events().empty());
  shutdown.request_shutdown(Clock::time_point());
  CHECK(observer.poll_events().size() == 1);
  CHECK(poller.wait_until().empty());
  CHECK(observer.poll_events().empty());
}

}  // namespace runnel::test
