#include "common/control/control_protocol.hpp"

#include "tests/support/property.hpp"

namespace runnel::control {

TEST_CASE("a control message with any fields is decoded unchanged") {
  test::check_property([] {
    Message message(test::generate_number(0, 5));
    for (std::string& field : message) field = test::generate_bytes();
    test::expect_true(decode_message(encode_message(message)) == message, "the same fields");
  });
}

TEST_CASE("a damaged control message is rejected, or has fields that are in the packet") {
  test::check_property([] {
    const std::string packet = test::mutate_text(encode_message({"wait", "", "12:ab"}),
                                                 {":", "9", "-1", "99999999999999999999"});
    for (const std::string& field : decode_message(packet))
      test::expect_true(packet.find(':' + field) != std::string::npos,
                        "the field is in the packet");
  });
  CHECK(decode_message("4:wait5:abc").empty());
}

}  // namespace runnel::control
