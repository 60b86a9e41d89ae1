#include "common/regex/match_timer.hpp"

#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/system_calls.hpp"

namespace runnel {
namespace {

constexpr long tick_nanoseconds = 100'000'000;
constexpr int max_tick_count = 6;

}  // namespace

MatchTimer& MatchTimer::get_instance() {
  thread_local MatchTimer timer;
  return timer;
}

MatchTimer::MatchTimer() {
  struct sigaction action{};
  action.sa_sigaction = handle_tick;
  // The jump does not restore the signal mask, so the handler must not block its signal.
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER;
  ::sigaction(SIGVTALRM, &action, nullptr);

  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGVTALRM;
  event.sigev_value.sival_ptr = this;
  event._sigev_un._tid = get_thread_id();
  const itimerspec period{{0, tick_nanoseconds}, {0, tick_nanoseconds}};
  if (::timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer_) != 0 ||
      ::timer_settime(timer_, 0, &period, nullptr) != 0) {
    throw_system_error("cannot create the timer that limits pattern matching");
  }
}

MatchTimer::~MatchTimer() { ::timer_delete(timer_); }

void MatchTimer::handle_tick(int /*signal*/, siginfo_t* info, void* /*context*/) {
  if (info->si_code != SI_TIMER) return;
  MatchTimer& timer = *static_cast<MatchTimer*>(info->si_value.sival_ptr);
  if (timer.is_searching_ == 0) return;
  timer.tick_count_ = timer.tick_count_ + 1;
  if (timer.tick_count_ < max_tick_count) return;
  timer.is_searching_ = 0;
  siglongjmp(timer.exit_point_, 1);  // NOLINT(cert-err52-cpp,modernize-avoid-setjmp-longjmp)
}

}  // namespace runnel
