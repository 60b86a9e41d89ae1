#include "tools/ev-route/routing_table.hpp"

#include <fmt/format.h>

#include "common/relay/derived_streams.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel::ev_route {
namespace {

using HexIds = std::vector<std::string>;

// Returns the id that each target derives from one fixed incoming stream, in target order.
HexIds derive_all_stream_ids(const RoutingOptions& options) {
  constexpr StreamId incoming_id = 0xf227771b5ae52704;
  const RoutingTable table(options);
  HexIds ids;
  for (size_t index = 0; index < table.get_targets().size(); ++index) {
    const StreamId id = relay::derive_stream_id(table.compute_target_id(index), incoming_id);
    ids.push_back(fmt::format("{:016x}", id));
  }
  return ids;
}

}  // namespace

// Sinks store these ids to skip replayed records, so a different id would duplicate records after
// an upgrade. The expected values are from the cursors that the ev-route binary of commit dc4f5e4
// (0.2.0) wrote to each branch. Never regenerate them from the current code.
TEST_CASE("the derived stream ids of --to are those of 0.2.0") {
  CHECK(derive_all_stream_ids({.copy_commands = {"cat > a"}}) == HexIds{"4c333d7d22650994"});
  CHECK(derive_all_stream_ids({.copy_commands = {"cat > a", "cat > b"}}) ==
        HexIds{"797df1fe7a27524c", "2d971dd2b63ad247"});
  CHECK(derive_all_stream_ids({.copy_commands = {"cat > b", "cat > a"}}) ==
        HexIds{"d05101aad4baf037", "db82ca7d93f46020"});
}

TEST_CASE("the derived stream ids of --by, --case and --default are those of 0.2.0") {
  // The second target is stdout.
  CHECK(derive_all_stream_ids({.header = "app", .cases = {{"pay", "cat > a"}}}) ==
        HexIds{"c1d41898f70f565a", "823b26477cf92d4b"});
  CHECK(derive_all_stream_ids(
            {.header = "app", .cases = {{"pay", "cat > a"}}, .default_command = "cat > b"}) ==
        HexIds{"a923da14dee9ea7d", "71e7b2e4adb76a79"});
  // One command has two values, and one value has two commands.
  CHECK(derive_all_stream_ids(
            {.header = "app",
             .cases = {{"pay", "cat > a"}, {"shop", "cat > a"}, {"shop", "cat > b"}},
             .default_command = "cat > c"}) ==
        HexIds{"ff38cda414ad1818", "0e4c5ab1e317c334", "5f4d976d5216da3d"});
  // An empty value, a multi-byte value, and a default that repeats the command of a case.
  CHECK(derive_all_stream_ids({.header = "app",
                               .cases = {{"", "cat > a"}, {"错", "cat > b"}},
                               .default_command = "cat > a"}) ==
        HexIds{"1c68d95834483d21", "d272554a15981a48"});
}

}  // namespace runnel::ev_route
