#include "tools/pp-listen/transport/handshake_budget.hpp"

#include "tests/support/unit_test.hpp"

namespace runnel::pp_listen {

TEST_CASE("the handshake budget is full before any handshake is in excess") {
  HandshakeBudget<int> budget(1000);
  budget.set_size(1, 2000, {});
  CHECK_FALSE(budget.find_excess_handshake().has_value());
  budget.set_size(1, 400, {});
  CHECK_FALSE(budget.is_full());
  budget.set_size(2, 400, {});
  CHECK(budget.is_full());
  CHECK_FALSE(budget.find_excess_handshake().has_value());
  budget.set_size(2, 700, {});
  CHECK(budget.find_excess_handshake() == 2);
  budget.set_size(2, 0, {});
  CHECK(budget.get_total_size() == 400);
}

TEST_CASE("a handshake is stalled if it is oversized, or old and waiting for its client") {
  using Budget = HandshakeBudget<int>;
  const Clock::time_point start_time;
  const Clock::time_point late_time = start_time + Budget::min_eviction_age;
  const auto has_input = [](int) { return true; };
  const auto has_no_input = [](int) { return false; };
  Budget budget(mebibyte);
  budget.set_size(1, 100, start_time);
  budget.set_size(1, 200, late_time);
  CHECK_FALSE(budget.find_stalled_handshake(late_time - Duration(1), has_no_input).has_value());
  CHECK_FALSE(budget.find_stalled_handshake(late_time, has_input).has_value());
  CHECK(budget.find_stalled_handshake(late_time, has_no_input) == 1);
  budget.set_size(2, Budget::max_normal_size + 1, late_time);
  CHECK(budget.find_stalled_handshake(late_time, has_input) == 2);
}

}  // namespace runnel::pp_listen
