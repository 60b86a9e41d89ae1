#include <unistd.h>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/base/text_file.hpp"
#include "common/base/units.hpp"
#include "common/cli/command.hpp"
#include "tools/flume-import/import.hpp"

namespace {

using namespace runnel;
using namespace runnel::flume_import;

constexpr const char* examples = R"(
  flume-import agent.conf > agent.sh && bash agent.sh
  flume-import agent.conf -n a1 --interceptor 'com.example.TimeInterceptor=ts-extract --json ts'
)";

void add_interceptor_command(std::string_view text, ImportOptions& options) {
  const size_t equals_index = text.find('=');
  if (equals_index == 0 || equals_index == std::string_view::npos ||
      trim_whitespace(text.substr(equals_index + 1)).empty()) {
    throw UsageError("expected CLASS=CMD with a non-empty class name and command");
  }
  options.interceptor_commands[get_interceptor_class(text.substr(0, equals_index))] =
      trim_whitespace(text.substr(equals_index + 1));
}

}  // namespace

int main(int argc, char** argv) {
  ImportOptions options;
  Command command("flume-import", "Translate a Flume agent configuration to a bash script.",
                  examples);
  command.add_option({"config", "CONF", "The agent's properties file", true}, options.config_path);
  command.add_option({"-n,--name", "AGENT", "The agent to translate, if CONF defines several"},
                     options.agent_name);
  command.add_repeated_flag(
      {"--interceptor", "CLASS=CMD",
       "Replace interceptors of Java class CLASS with the record filter CMD"},
      [&](const std::string& text) { add_interceptor_command(text, options); });
  command.add_list_option(
      {"--proxy", "CIDR,...", "Trust PROXY headers from these peers in syslog and netcat sources"},
      options.trusted_proxies);
  return command.run_main(argc, argv, [&](StageContext& context) {
    const std::string script =
        import_config(read_text_file(options.config_path, mebibyte), options);
    context.exit_if_check_only();
    File::duplicate_descriptor(STDOUT_FILENO, "stdout").write_bytes(script);
  });
}
