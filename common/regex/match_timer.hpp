// Limits the CPU time of a search. PCRE2's own limit restarts at each offset of the subject, so it
// does not stop a search that is quadratic, and its callouts would slow down every search.
//
// A timer signals the thread as it uses CPU time, and the handler jumps out of a search that has
// used up its budget. So waiting for a busy CPU never counts, and a quick search pays for no system
// call.
#pragma once

#include <csetjmp>
#include <csignal>
#include <ctime>
#include <optional>

namespace runnel {

class MatchTimer {
 public:
  // Returns the timer of the calling thread. Throws SystemError if it cannot be created.
  static MatchTimer& get_instance();

  MatchTimer(const MatchTimer&) = delete;
  ~MatchTimer();

  // Starts a budget of about half a second, which the following searches share.
  void reset_budget() { tick_count_ = 0; }

  // Returns the result of `search`, or nullopt if the budget ran out. `search` may be abandoned at
  // any instruction, so it must not allocate, lock, or own anything. JIT-compiled code does not.
  template <class Search>
  std::optional<int> run_search(const Search& search) {
    // NOLINTNEXTLINE(cert-err52-cpp,modernize-avoid-setjmp-longjmp): a signal cannot throw
    if (sigsetjmp(exit_point_, 0) != 0) return std::nullopt;
    is_searching_ = 1;
    const int result = search();
    is_searching_ = 0;
    return result;
  }

 private:
  MatchTimer();
  static void handle_tick(int signal, siginfo_t* info, void* context);

  timer_t timer_{};
  sigjmp_buf exit_point_{};
  volatile std::sig_atomic_t is_searching_ = 0;
  volatile std::sig_atomic_t tick_count_ = 0;
};

}  // namespace runnel
