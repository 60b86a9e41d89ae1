#include "common/stream/sink.hpp"
#include "tools/ev-lookup/lookup_stage.hpp"

namespace {

using namespace runnel;
using namespace runnel::ev_lookup;

constexpr const char* examples = R"(
  ev-edit --json sid=sid | ev-lookup --redis redis://cache:6379 --key 'session:%{sid}' --set user
  ev-lookup --redis rediss://cache --key 'user:%{user}' --set plan=plan --set country=cc
)";

}  // namespace

int main(int argc, char** argv) {
  ReaderOptions reader_options;
  LookupOptions options;
  RedisOptions& redis = options.redis;
  Command command("ev-lookup", "Set headers from the values in Redis.", examples);
  command.add_option(
      {"--redis", "URL", "redis://[USER@]HOST[:PORT][/DATABASE], or rediss://", true}, redis.url,
      RedisUrl::parse_url);
  command.add_option({"--key", "TEMPLATE", "The key to look up", true}, options.key_template);
  command.add_list_option(
      {"--set", "HEADER[=FIELD]", "Set a header to the string, or to a field of the hash", true},
      options.assignments);
  command.add_option({"--retry-miss", "D", "Wait up to D for a key to be created (default 0)"},
                     options.retry_time, parse_duration);
  command.add_option({"--cache-ttl", "D", "Reuse a value for up to D (default 5s)"},
                     options.cache.lifetime, parse_duration);
  command.add_option({"--cache-size", "SIZE", "Memory for those values (default 64M)"},
                     options.cache.max_size, parse_size);
  command.add_option({"--password-file", "FILE", "Read the password from this file"},
                     redis.password_path);
  command.add_option({"--ca", "FILE", "Trust only these certificate authorities"}, redis.ca_path);
  command.add_option({"--cert", "FILE", "Present this client certificate"}, redis.certificate_path);
  command.add_option({"--cert-key", "FILE", "The private key of --cert"}, redis.key_path);
  reader_options.add_flags(command);
  options.output.add_flags(command);
  return command.run_main(argc, argv, [&](StageContext& context) {
    run_sink<LookupStage>(context, reader_options, options);
  });
}
