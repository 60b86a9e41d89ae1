// PROXY headers for a connection from 192.0.2.10:40000 to 203.0.113.5:514.
#pragma once

#include <string>

namespace runnel::pp_listen {

using namespace std::string_literals;

inline const std::string v2_signature = "\r\n\r\n\0\r\nQUIT\n"s;
inline const std::string v2_addresses = "\xc0\x00\x02\x0a\xcb\x00\x71\x05\x9c\x40\x02\x02"s;
inline const std::string v1_header = "PROXY TCP4 192.0.2.10 203.0.113.5 40000 514\r\n";
inline const std::string v2_header = v2_signature + "\x21\x11\x00\x1e"s + v2_addresses +
                                     "\xea\x00\x0a\x01vpce-test\x04\x00\x02\x00\x00"s;

}  // namespace runnel::pp_listen
