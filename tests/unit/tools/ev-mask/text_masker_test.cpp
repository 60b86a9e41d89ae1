#include "tools/ev-mask/text_masker.hpp"

#include "tests/support/property.hpp"

namespace runnel::ev_mask {

using namespace test;

TEST_CASE("masking keeps JSON valid, whatever the matches overlap") {
  Replacer replacer(std::nullopt);
  json::DocumentText validator;
  for (const char* pattern :
       {"never", R"(\d\d)", R"(e\S+)", R"(\\.?)", R"(.[:,]\s?.)", "%.", R"(\xE9)"}) {
    TextMasker masker(DetectorSet().set(), {pattern}, replacer);
    check_property([&] {
      const auto generate_value = [] {
        const std::string content = generate_text(
            {"13812345678", "a@b.cc", "1.2.3.4", R"(\\)", R"(\")", R"(\u0031)", R"(\ud83d\ude00)",
             "%", "%22", "%5C", "u", "错", "１", ":", ",", "}", " ", "e"});
        return pick_choice({'"' + content + '"', "13812345678", "-8613812345678.5e3", "true"});
      };
      const std::string text = R"({"a":)" + generate_value() + R"(, "b\\":[)" + generate_value() +
                               ',' + generate_value() + "]}";
      std::string_view error;
      const std::string masked(masker.mask_text(text, error).value_or(text));
      expect_equal(validator.validate_value(masked), "");
    });
  }
}

TEST_CASE("masking any bytes removes a planted number") {
  Replacer replacer(std::nullopt);
  TextMasker masker(DetectorSet().set(), {}, replacer);
  check_property([&] {
    const auto generate_noise = [] {
      return generate_text({"\\", "%", "u", "x", "25", "{\"", "\"", "}", ":", "[", "@", ".", "\xEF",
                            "\xBC", "\xA3"}) +
             generate_bytes();
    };
    const std::string text = generate_noise() + pick_choice({" ", "=", "z"}) + "13812345678" +
                             pick_choice({" ", "}"}) + generate_noise();
    std::string_view error;
    expect_true(
        masker.mask_text(text, error).value_or(text).find("13812345678") == std::string::npos,
        "no number");
  });
}

}  // namespace runnel::ev_mask
