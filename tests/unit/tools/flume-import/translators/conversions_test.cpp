
#include "tools/flume-import/translators/conversions.hpp"
#include "common/base/error.hpp"
#include "tests/support/unit_test.hpp"

namespace runnel::flume_import {

TEST_CASE("a conversion error is reported at the line of its setting") {
  Config config("a.first=1\na.second=2\n");
  const Section section(config, "a");
  Diagnostics& diagnostics = config.get_diagnostics();

  SECTION("a UsageError becomes a diagnostic") {
    diagnostics.try_translation(
        [&] { convert_setting(section, "second", [] { throw UsageError("invalid"); }); });
    CHECK(diagnostics.errors == std::set<Diagnostic>{{2, "a: cannot translate second: invalid"}});
  }
  SECTION("a TranslationError keeps its line and text") {
    diagnostics.try_translation([&] {
      convert_setting(section, "second", [&] { section.throw_error("first", "invalid"); });
    });
    CHECK(diagnostics.errors == std::set<Diagnostic>{{1, "a: invalid"}});
  }
  SECTION("any other FatalError propagates") {
    CHECK_THROWS_AS(diagnostics.try_translation([] { throw FatalError("fatal"); }), FatalError);
    CHECK(diagnostics.errors.empty());
  }
}

}  // namespace runnel::flume_import
