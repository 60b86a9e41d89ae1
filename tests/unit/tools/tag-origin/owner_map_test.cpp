#include "tools/tag-origin/owner_map.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "tests/support/property.hpp"

namespace runnel::tag_origin {
namespace {

using namespace test;

std::string format_tags(std::string_view csv, std::string_view address = "10.1.2.3",
                        uint16_t port = 514) {
  const OwnerMap map(Table::parse_csv("m.csv", std::string(csv), OwnerMap::get_key_column()));
  std::string output;
  for (const auto& [name, value] :
       map.find_tags(Address::parse_address(address).value_or(Address()), port)) {
    output += fmt::format("{}={};", name, value);
  }
  return output;
}

}  // namespace

TEST_CASE("the longest prefix takes precedence, and then a matching port") {
  const std::string_view csv =
      "cidr,port,app\n0.0.0.0/0,,any\n10.0.0.0/8,,wide\n10.0.0.0/8,514,syslog\n10.1.2.0/"
      "23,*,narrow\n"
      "10.1.2.9,99,host\n2001:db8::/32,,six\n";
  CHECK(format_tags(csv, "10.9.9.9", 514) == "app=syslog;");
  CHECK(format_tags(csv, "10.9.9.9", 515) == "app=wide;");
  CHECK(format_tags(csv, "10.1.3.255") == "app=narrow;");
  CHECK(format_tags(csv, "10.1.2.9") == "app=narrow;");
  CHECK(format_tags(csv, "::ffff:10.1.2.9", 99) == "app=host;");
  CHECK(format_tags(csv, "192.0.2.1") == "app=any;");
  CHECK(format_tags(csv, "2001:db8:1::1") == "app=six;");
  CHECK(format_tags(csv, "2001:db9::1").empty());
  CHECK(format_tags("cidr,app\n::/0,six\n").empty());
}

TEST_CASE("OwnerMap matches a linear search of all rows") {
  check_property([] {
    const auto generate_address = [] {
      return fmt::format("10.{}.0.{}", generate_number(0, 3), generate_number(0, 7));
    };
    const std::string address = generate_address();
    std::string csv = "cidr,port,rank\n";
    int64_t best_rank = -1;
    for (int64_t rows = generate_number(0, 30); rows > 0; --rows) {
      const int64_t length =
          parse_integer<int64_t>(pick_choice({"0", "14", "15", "16", "29", "30", "31", "32"}))
              .value_or(0);
      const std::string cidr = fmt::format("{}/{}", generate_address(), length);
      const std::string port = pick_choice({"", "99", "514", "601"});
      const int64_t rank = 2 * length + (port.empty() ? 0 : 1);
      csv += fmt::format("{},{},{}\n", cidr, port, rank);
      const bool is_match = Network::parse_cidr(cidr).value_or(Network()).contains_address(
          Address::parse_address(address).value_or(Address()));
      if (is_match && (port.empty() || port == "514")) best_rank = std::max(best_rank, rank);
    }
    expect_equal(format_tags(csv, address),
                 best_rank < 0 ? "" : fmt::format("rank={};", best_rank));
  });
}

TEST_CASE("a map parses identically in every CSV dialect") {
  for (const char* csv : {
           "cidr,app,owner\n10.1.0.0/16,shop,\"Team, A\"\n",
           "\uFEFFCIDR,App,Owner\r\n10.1.0.0/16,shop,\"Team, A\"",
           "cidr,port,app,owner\n10.1.0.0/16\u00A0,514.0,\u00A0shop,\"Team, A\"\n",
           "sep=;\rcidr;app;owner;;\r;;;;\r10.1.0.0/16;shop;Team, A;;\r",
           "Owners \"2026\",,\n\n\tcidr \t app\towner\n\n\t10.1.0.0/16\t shop\tTeam, A\n",
           "\"app\", \"cidr\", \"owner\"\n# it's a \"comment\nshop, 10.1.9.9/16, \"Team, A\"\n",
           ",cidr,app,owner\n0,10.1.0.0/16,shop,\"Team, A\"\nTotal,,1,1\n",
           "\"\",\"cidr\",\"port\",\"app\",\"owner\"\n\"1\",10.1.0.0/16,NA,shop,\"Team, A\"\n",
           "cidr;app;owner\n10.1.0.0/16;shop;Team, A\nTotal:;1;1\n;;1\n#N/A;a;b\n",
           "# cidr;app;owner\n10.1.0.0/16;shop;Team, A\n",
           "#;cidr;app;owner\n1;10.1.0.0/16;shop;Team, A\n",
           "cidr;app;owner\n10.9.0.0/16;a;b\ncidr;app;owner\n10.1.0.0/16;shop;Team, A\n",
           "cidr;app;owner\n\"# a; b\";;\n#10.1.2.3;a;b\n10.1.0.0/16;shop;Team, A\n",
       }) {
    CAPTURE(csv);
    CHECK(format_tags(csv) == "app=shop;owner=Team, A;");
  }
  CHECK(format_tags("cidr,app,owner\n10.0.0.0/8,,\"a\n#b\"\n") == "owner=a\n#b;");
}

TEST_CASE("a quoted cell or a spreadsheet's error value does not start a comment") {
  const std::string header = "app,cidr,owner\nall,10.0.0.0/8,nobody\n";
  for (const char* value : {"#N/A", "#REF!", "#DIV/0!", "#NAME?", "#NV"}) {
    CHECK(format_tags(header + value + ",10.1.0.0/16,payments\n") ==
          fmt::format("app={};owner=payments;", value));
  }
  CHECK(format_tags(header + "\"#sales\",10.1.0.0/16,payments") == "app=#sales;owner=payments;");
  CHECK(format_tags(header + "#old,10.1.0.0/16,payments") == "app=all;owner=nobody;");
  CHECK(format_tags("app\towner\tcidr\n\t#ops\t10.1.0.0/16\n") == "owner=#ops;");
}

TEST_CASE("an ignored line gets a warning only if it may be data") {
  const auto get_warnings = [](const std::string& csv) {
    return fmt::to_string(
        fmt::join(Table::parse_csv("m.csv", csv, OwnerMap::get_key_column()).warnings, "\n"));
  };
  CHECK(get_warnings("cidr,app\n::1,a\n#10.0.0.1,a\n#note, text\n####\nTotal,3\n").empty());
  CHECK(get_warnings("cidr,app\n") == "m.csv has no rows, so nothing can match");
  CHECK(get_warnings("app,cidr\na,::1\n# a,10.0.0.1\n#app,cidr\nTotal,\n").empty());
  CHECK(get_warnings("app,cidr\n#a,10.0.0.1\nb,::1\n")
            .starts_with("m.csv line 2: ignoring a row that starts with '#'"));
  CHECK(get_warnings("app,cidr\na,\nb,#N/A\nc,::1\n") ==
        "m.csv line 2 and 1 more: ignoring a row that has no key in the column 'cidr'");
}

TEST_CASE("the error for an invalid map names the line and the cause") {
  const auto is_rejected = [](std::string_view csv, std::string_view expected_text) {
    return throws_error_containing(expected_text, [&] { format_tags(csv); });
  };
  CHECK(is_rejected("", "no header row with a 'cidr' column"));
  CHECK(is_rejected("cidr,app\r\n\r\n10.0.0.0/33,a\r\n",
                    "m.csv line 3: '10.0.0.0/33' is not an address"));
  CHECK(is_rejected("cidr,port\n10.0.0.1,http\n", "line 2: 'http' is not a port"));
  CHECK(is_rejected("cidr,app\n10.0.0.1,Team, A\n", "line 2: 'A' is in a column with no name"));
  CHECK(is_rejected("cidr,app\n10.0.0.1,\"a\n10.0.0.2,b\n",
                    "line 2: an unexpected or unclosed quote"));
  CHECK(is_rejected("cidr,app\n10.0.0.1,a\n10.0.0.1/32,b\n", "lines 2 and 3"));
  CHECK(is_rejected("cidr,app,APP\n", "two columns"));
  CHECK(is_rejected("cidr,origin\n", "rename that column"));
  CHECK(is_rejected("cidr,app\n10.0.0.1,caf\xe9\n", "line 2 is not UTF-8"));
}

TEST_CASE("any text parses as a table or throws an error that names the file") {
  check_property([] {
    const std::string csv = "cidr,a\n" + generate_text({",", "\"", "\n", "\r", "x", "#", " ", ";"});
    try {
      const Table table = Table::parse_csv("m.csv", csv, {"cidr"});
      table.visit_rows([&](const auto& row) { expect_true(row.cells.size() <= 2, csv); });
    } catch (const FatalError& error) {
      expect_true(std::string_view(error.what()).starts_with("m.csv line"), error.what());
    }
  });
}

}  // namespace runnel::tag_origin
