#include "tools/ev-edit/text_edits.hpp"

#include "tests/support/property.hpp"

namespace runnel::ev_edit {

using namespace test;

TEST_CASE("replacing each match by itself changes nothing") {
  check_property([] {
    const std::string pattern =
        pick_choice({"(?<all>)", "(?<all>.)", "(?<all>a*)", "(?<all>\\b|错+)"});
    const std::string text = pick_choice({"$0", "$1", "${1}", "${all}"});
    const std::string body =
        generate_text({"a", " ", "错", "\n", "\x1B", "$1"}) + pick_choice({"", "\xB4"});
    Record record;
    record.set_body(body);
    make_replace_edit({}, pattern, text)->apply_edit(record);
    expect_equal(record.get_body(), body);
    expect_true(!record.is_marked(), "no mark");
  });
}

TEST_CASE("a replacement is literal text, except for dollar signs") {
  check_property([] {
    const std::string text = generate_text({"\\", "1", "{", "}", "$$", "%", "&"});
    std::string expected = text;
    for (size_t offset = 0; (offset = expected.find("$$", offset)) != std::string::npos;)
      expected.erase(offset++, 1);
    Record record;
    record.set_body("x");
    make_replace_edit({}, "(x)", text)->apply_edit(record);
    expect_equal(record.get_body(), expected);
  });
}

}  // namespace runnel::ev_edit
