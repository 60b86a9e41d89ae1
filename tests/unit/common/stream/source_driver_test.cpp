#include "common/stream/source_driver.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "common/base/filesystem.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel::test {
namespace {

// Logs the calls from its driver. Stdout is redirected to a file while it exists, so assertions
// belong after its destruction.
class ScriptedSource final : public Source, public Checkpointer {
 public:
  ScriptedSource(StageContext& context, SourceDriver::OutputMode mode, std::string& calls)
      : calls_(calls) {
    std::fflush(stdout);
    ::dup2(File(output_path_, O_WRONLY | O_CREAT).get_descriptor(), STDOUT_FILENO);
    driver.emplace(context, *this, OutputOptions(), mode);
  }
  ScriptedSource(const ScriptedSource&) = delete;
  ~ScriptedSource() override {
    driver.reset();
    ::dup2(saved_stdout_.get_descriptor(), STDOUT_FILENO);
  }

  std::string read_output() const { return read_file(output_path_, SIZE_MAX); }

  std::optional<WaitRequest> read_input() override {
    calls_ += "read ";
    --remaining_reads;
    return read_callback();
  }
  void handle_readable_input() override { calls_ += "readable "; }
  bool is_done() override { return remaining_reads <= 0; }
  void apply_acks(const Positions& /*acks*/) override { calls_ += "acks "; }
  std::optional<Duration> get_checkpoint_interval() const override { return checkpoint_interval; }
  void save_checkpoint(CheckpointReason reason) override {
    calls_ += reason == CheckpointReason::timer ? "timed-checkpoint " : "final-checkpoint ";
  }
  BacklogReport build_backlog_report() override { return {}; }
  void poll_during_shutdown() override {
    calls_ += driver->is_output_closed() ? "poll-after-close " : "poll-before-close ";
  }

  int remaining_reads = 2;
  std::optional<Duration> checkpoint_interval;
  std::function<std::optional<WaitRequest>()> read_callback = [] { return std::nullopt; };
  std::optional<SourceDriver> driver;

 private:
  std::string& calls_;
  TemporaryDirectory directory_;
  std::filesystem::path output_path_ = directory_.get_path() / "stdout";
  File saved_stdout_ = File::duplicate_descriptor(STDOUT_FILENO, "stdout");
};

// Runs a source with acks to its end, and returns the calls that it received.
std::string run_source_with_acks(
    const std::function<void(ScriptedSource&, StageContext&)>& configure_source) {
  StageContext context;
  std::string calls;
  ScriptedSource source(context, SourceDriver::OutputMode::background, calls);
  source.driver->enable_acks(source);
  configure_source(source, context);
  try {
    source.driver->run_event_loop();
    source.driver->finish_output();
  } catch (const FatalError& error) {
    calls += error.what();
  }
  return calls;
}

}  // namespace

TEST_CASE("acks and a due checkpoint precede each read, and the final checkpoint comes last") {
  const std::string calls = run_source_with_acks(
      [](ScriptedSource& source, StageContext&) { source.checkpoint_interval = Duration::zero(); });
  CHECK(calls ==
        "acks timed-checkpoint read acks timed-checkpoint read "
        "acks timed-checkpoint poll-after-close final-checkpoint ");
}

TEST_CASE("the checkpoint timer starts expired, unless the source restarts it") {
  const bool restarts_timer = GENERATE(false, true);
  const std::string calls = run_source_with_acks([&](ScriptedSource& source, StageContext&) {
    source.checkpoint_interval = std::chrono::hours(24 * 365 * 10);
    if (restarts_timer) source.driver->restart_checkpoint_timer();
  });
  CHECK(calls == std::string(restarts_timer ? "acks " : "acks timed-checkpoint ") +
                     "read acks read acks poll-after-close final-checkpoint ");
}

TEST_CASE("a shutdown request ends a wait without a deadline, and then the event loop") {
  const std::string calls = run_source_with_acks([](ScriptedSource& source, StageContext& context) {
    source.read_callback = [&context] {
      context.shutdown.request_shutdown(Clock::now());
      return WaitRequest();
    };
  });
  CHECK(calls == "acks read acks poll-after-close final-checkpoint ");
}

TEST_CASE("no checkpoint follows an exception from the source") {
  const std::string calls = run_source_with_acks([](ScriptedSource& source, StageContext&) {
    source.read_callback = []() -> WaitRequest { throw FatalError("read error"); };
  });
  CHECK(calls == "acks read read error");
}

TEST_CASE("only the descriptor of the latest wait request is reported as readable") {
  const EventFd input;
  input.notify_waiters();
  const std::string calls = run_source_with_acks([&](ScriptedSource& source, StageContext&) {
    source.remaining_reads = 3;
    source.read_callback = [&input, &source] {
      return WaitRequest{source.remaining_reads == 1 ? -1 : input.get_descriptor(),
                         WaitRequest::immediately};
    };
  });
  CHECK(calls.starts_with("acks read readable acks read acks read readable acks poll"));
}

TEST_CASE("the output is flushed before a wait that can block, and at the end") {
  std::vector<std::string> snapshots;
  {
    StageContext context;
    std::string calls;
    ScriptedSource source(context, SourceDriver::OutputMode::blocking, calls);
    source.remaining_reads = 3;
    source.read_callback = [&] {
      snapshots.push_back(source.read_output());
      source.driver->get_output().write_line(std::to_string(snapshots.size()));
      return WaitRequest{.deadline =
                             snapshots.size() == 2 ? Clock::now() : WaitRequest::immediately};
    };
    source.driver->run_event_loop();
    source.driver->finish_output();
    snapshots.push_back(source.read_output());
  }
  CHECK(snapshots == std::vector<std::string>{"", "", "1\n2\n", "1\n2\n3\n"});
}

}  // namespace runnel::test
