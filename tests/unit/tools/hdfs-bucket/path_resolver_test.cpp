#include "tools/hdfs-bucket/path_resolver.hpp"

#include "tests/support/property.hpp"

namespace runnel::hdfs_bucket {

using namespace test;

namespace {

std::string escape_component(std::string_view value) {
  Buffer output;
  append_escaped_component(value, PathRole::name, output);
  return std::string(output.get_view());
}

}  // namespace

TEST_CASE("a header stays one visible path component") {
  CHECK(escape_component("shop-1.eu_west=错误") == "shop-1.eu_west=错误");
  CHECK(escape_component("../a b:~") == "~2E.~2Fa~20b~3A~7E");
  CHECK(escape_component("_runnel") == "~5Frunnel");
  CHECK(escape_component("") == "~");
  check_property([] {
    const std::vector<std::string> fragments{".", "_", "/", "~", "2F", "\xff", "\n", "错", ":"};
    const std::string first = generate_text(fragments).substr(0, 3);
    const std::string second = generate_text(fragments).substr(0, 3);
    const std::string name = escape_component(first);
    expect_true(name.find_first_of("/:\n") == std::string::npos && name.find_first_of("._") != 0,
                name);
    expect_true(is_utf8(name) && (first == second) == (name == escape_component(second)), name);
  });
}

}  // namespace runnel::hdfs_bucket
