#include "common/storage/hdfs/hadoop_config.hpp"

#include "common/base/error.hpp"
#include "common/base/filesystem.hpp"
#include "tests/support/property.hpp"

namespace runnel::test {
namespace {

using Addresses = std::vector<std::string>;

const std::string hdfs_site =
    "\xEF\xBB\xBF"
    R"(<?xml version="1.0"?><?xml-stylesheet href="c.xsl"?>
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <!-- <property><name>dfs.http.policy</name><value>HTTPS_ONLY</value></property> -->
  <xi:include href="hosts.xml"/>
  <property><name> dfs.nameservices </name><value>prod,
    old</value></property>
  <property name="dfs.ha.namenodes.prod" value="a, b"/>
  <property><name>dfs.namenode.rpc-address.prod.a</name><value>${first}:8020</value></property>
  <property><name>dfs.namenode.rpc-address.prod.b</name><value>${env.RUNNEL_UNSET:-nn2}:8020</value></property>
  <property><name>dfs.namenode.http-address.prod.a</name><value>0.0.0.0:50070</value></property>
  <property><name>dfs.namenode.http-address.prod.b</name><value><![CDATA[web2:80]]></value></property>
  <property><name>dfs.namenode.rpc-address.old</name><value>old1:8020</value></property>
</configuration>)";

HadoopConfig create_config(const TemporaryDirectory& directory, std::string_view text) {
  replace_file(directory.get_path() / "hdfs-site.xml", text);
  replace_file(directory.get_path() / "hosts.xml",
               R"(<configuration><property name="first" value="nn1"/></configuration>)");
  return HadoopConfig(directory.get_path());
}

}  // namespace

TEST_CASE("NameNode addresses are resolved as by Hadoop's client") {
  const TemporaryDirectory directory;
  const HadoopConfig config = create_config(directory, hdfs_site);
  for (const char* authority : {"prod", "nn2:8020", "nn1"}) {
    CHECK(config.resolve_web_addresses(authority, false) == Addresses{"nn1:50070", "web2:80"});
  }
  CHECK(config.resolve_web_addresses("prod", true) == Addresses{"nn1:9871", "nn2:9871"});
  CHECK(config.resolve_web_addresses("old", false) == Addresses{"old1:9870"});
  CHECK(config.resolve_web_addresses("other:8020", false).empty());
  CHECK(!config.is_https_only());

  const HadoopConfig single = create_config(
      directory, R"(<c><property name="fs.defaultFS" value="hdfs://hadoop102:9000/"/></c>)");
  CHECK(single.resolve_web_addresses("hadoop102:9000", false) == Addresses{"hadoop102:9870"});
  CHECK(throws_error_containing("hdfs-site.xml, line 2",
                                [&] { create_config(directory, "<c>\n<property></c>"); }));
}

TEST_CASE("a mutated config gives addresses, or a FatalError that names its directory") {
  const TemporaryDirectory directory;
  check_property([&] {
    try {
      const auto addresses =
          create_config(directory,
                        mutate_text(hdfs_site, {"${", "}", ",", ":", "<", "${dfs.nameservices}"}))
              .resolve_web_addresses("prod", false);
      expect_true(addresses.size() <= 5, "the number of NameNodes");
    } catch (const FatalError& error) {
      expect_true(
          std::string_view(error.what()).find(directory.get_path().native()) != std::string::npos,
          error.what());
    }
  });
}

TEST_CASE("an XInclude is loaded from a file URL or its fallback, or else is an error") {
  const TemporaryDirectory directory;
  const std::string path = directory.get_path().string();
  const auto load_include = [&](const std::string& reference, std::string_view fallback = "") {
    return create_config(directory, fmt::format(R"(<c><xi:include href="{}">{}</xi:include></c>)",
                                                reference, fallback))
        .get_property("first");
  };
  for (const char* prefix : {"file://", "file:", "file://localhost"}) {
    CHECK(load_include(prefix + path + "/hos%74s.xml") == "nn1");
  }
  CHECK(load_include("missing.xml",
                     R"(<xi:fallback><property name="first" value="b"/></xi:fallback>)") == "b");
  CHECK(throws_error_containing("missing.xml", [&] { load_include("missing.xml"); }));
  CHECK(throws_error_containing("a http: URL", [&] { load_include("http://127.0.0.1:1/a.xml"); }));
  CHECK(throws_error_containing("nesting depth", [&] { load_include("hdfs-site.xml"); }));
}

TEST_CASE("a final property is not overridden") {
  const TemporaryDirectory directory;
  const HadoopConfig config = create_config(
      directory,
      R"(<c><property name="first" value="a" final="true"/><xi:include href="hosts.xml"/></c>)");
  CHECK(config.get_property("first") == "a");
}

TEST_CASE("a umask is octal or symbolic") {
  CHECK(parse_umask("007", "f") == 007);
  CHECK(parse_umask("u=rwx,g=rx,o=", "f") == 027);
  CHECK(parse_umask("a+rwx,go-w", "f") == 022);
  CHECK(throws_error_containing("'089' in f", [] { parse_umask("089", "f"); }));
  check_property([] {
    try {
      expect_true(parse_umask(mutate_text("u=rwx,g=rx,o=", {",", "=", "-", "7"}), "f") <= 0777,
                  "the range");
    } catch (const FatalError& error) {
      expect_true(std::string_view(error.what()).starts_with("invalid fs.permissions"),
                  error.what());
    }
  });
}

}  // namespace runnel::test
