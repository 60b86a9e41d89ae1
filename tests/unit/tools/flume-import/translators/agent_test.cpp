
#include "tools/flume-import/translators/agent.hpp"
#include "common/base/text.hpp"
#include "tests/support/property.hpp"

namespace runnel::flume_import {

using namespace runnel::test;

TEST_CASE("a mutated config produces diagnostics or a script, with no control characters") {
  check_property([] {
    Config config(mutate_text(
        R"(a.sources=r s
a.channels=c
a.sinks=k
a.sources.r.type=taildir
a.sources.r.filegroups=f
a.sources.r.filegroups.f=${env:D}/[a]
a.sources.r.channels=c
a.sources.s.type=exec
a.sources.s.command=x ${env:X:-y}
a.sources.s.channels=c
a.channels.c.type=file
a.sinks.k.type=hdfs
a.sinks.k.channel=c
a.sinks.k.hdfs.fileType=DataStream
a.sinks.k.hdfs.path=/%Y/%{h}
a.sinks.k.hdfs.filePrefix=p)",
        {"\\u0000", "${", "}", "%", "/", " ", "\n", "\\", "\u3000", "${a.sinks}", "\"\""}));
    const ImportOptions options;
    Script script;
    std::set<std::string> overridden_classes;
    translate_agent(Section(config, "a"), {options, script, overridden_classes});
    config.report_unread_settings("a");
    const std::string text = script.to_bash("", config.get_diagnostics());
    expect_true(escape_unprintable(text, "\n") == text, text);
  });
}

}  // namespace runnel::flume_import
