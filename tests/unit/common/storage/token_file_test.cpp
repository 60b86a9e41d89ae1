#include "common/storage/hdfs/token_file.hpp"

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/storage/hdfs/webhdfs_response.hpp"
#include "tests/support/property.hpp"

namespace runnel::test {
namespace {

using namespace std::string_literals;

std::string encode_token_entry(const std::string& secret, const std::string& kind,
                               const std::string& service) {
  std::string entry;
  for (const std::string& text : {service, "id"s, secret, kind, service})
    entry.append(1, static_cast<char>(text.size())).append(text);
  return entry;
}

}  // namespace

TEST_CASE("a token is parsed from each file format, and appears in no error message") {
  CHECK(parse_token_file("Ab-_9\r\n", "prod", "f") == "Ab-_9");
  CHECK(parse_token_file(R"({"Token":{"urlString":"Ab-_9"}})", "prod", "f") == "Ab-_9");
  const std::string expected_entry =
      encode_token_entry("Secret", "HDFS_DELEGATION_TOKEN", "ha-hdfs:prod");
  const std::string credentials_file =
      "HDTS\0\3"s + encode_token_entry("a", "YARN_AM_RM_TOKEN", "prod") +
      encode_token_entry("b", "HDFS_DELEGATION_TOKEN", "ha-hdfs:old") + expected_entry;
  CHECK(parse_token_file(credentials_file, "prod", "f") ==
        parse_token_file("HDTS\0\1"s + expected_entry, "any", "f"));
  check_property([&] {
    try {
      const std::string token = parse_token_file(
          mutate_text(credentials_file, {"\xff", "\x8e", "\x88", "&"}), "prod", "f");
      expect_true(token.find_first_of("&=/+ ") == std::string::npos, token);
    } catch (const FatalError& error) {
      expect_true(std::string_view(error.what()).find("Secret") == std::string::npos, error.what());
    }
  });
}

TEST_CASE("a token in the message of a RemoteException is redacted") {
  const std::string body =
      fmt::format(R"({{"RemoteException":{{"message":"bad ?delegation={}&op\nat x"}}}})",
                  std::string(30, 'A') + std::string(30, 'b'));
  CHECK(get_redacted_message({403, "", body}) == "bad ?delegation=[hidden]&op");
}

}  // namespace runnel::test
