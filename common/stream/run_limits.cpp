#include "common/stream/run_limits.hpp"

#include <condition_variable>
#include <thread>

#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace runnel {

void RunLimits::add_timeout_flag(Command& command) {
  command.add_option({"--timeout", "D", "Stop after D; exit 1 if --count is not reached"}, timeout,
                     parse_duration);
}

void RunLimits::throw_if_below_count(const StageContext& context) const {
  const uint64_t event_count = context.counters.get_passed_count();
  if (event_count >= count.value_or(0)) return;
  throw FatalError("--timeout={} expired after {} of {}",
                   format_duration(timeout.value_or(Duration())), event_count,
                   format_count(*count, "event"));
}

void RunLimits::run_until_timeout(StageContext& context, bool has_end,
                                  const std::function<void()>& run_source) const {
  if (!timeout) return run_source();
  bool has_expired = false;
  {
    const std::jthread timer([&](const std::stop_token& stop) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait_for(lock, stop, *timeout, [] { return false; });
      has_expired = !stop.stop_requested() && !context.shutdown.is_requested();
      if (!has_expired) return;
      context.shutdown.request_shutdown(Clock::now());
      start_exit_timer(context.shutdown.get_timeout());
    });
    run_source();
  }
  if (!has_expired) return;
  throw_if_below_count(context);
  if (has_end && !count)
    throw FatalError("--timeout={} expired before the end of the input", format_duration(*timeout));
}

}  // namespace runnel
