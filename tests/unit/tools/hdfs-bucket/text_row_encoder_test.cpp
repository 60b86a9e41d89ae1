#include "tools/hdfs-bucket/text_row_encoder.hpp"

#include "tests/support/property.hpp"

namespace runnel::hdfs_bucket {

TEST_CASE("a JSON body loses only the white space between its tokens") {
  TextRowEncoder encoder;
  const std::vector<std::string> tokens{"[",
                                        R"("a \n\" b")",
                                        ",",
                                        "1.50",
                                        ",",
                                        "{",
                                        R"("k")",
                                        ":",
                                        "123456789012345678901234567890",
                                        "}",
                                        "]"};
  test::check_property([&] {
    std::string body = "\n";
    std::string expected_row;
    for (const std::string& token : tokens) {
      body += token + test::generate_text({" ", "\n", "\r\n", "\t"});
      expected_row += token;
    }
    test::expect_true(encoder.encode_row(body) == expected_row, body);
  });
}

TEST_CASE("text, and binary data without a line end, stay as they are") {
  TextRowEncoder encoder;
  for (const std::string_view body :
       {"", R"({"a": 1})", "Error\n\tat A.a\n", "[ERROR] one\n two [x]", "{\"a\":1}\n{\"a\":2}",
        "\x1b[31mred\x1b[0m\r\nnext", "caf\xe9 ouvert\nlatin-1", "错误\n二", "\x01\xff"}) {
    CHECK(encoder.encode_row(body) == body);
  }
}

TEST_CASE("binary data with a line end has no row") {
  TextRowEncoder encoder;
  for (const std::string_view body :
       {"\n\x03xyz", "text\xff\nmore text", "\x80\x81\n\x82", "\x01\r"})
    CHECK(!encoder.encode_row(body));
}

}  // namespace runnel::hdfs_bucket
