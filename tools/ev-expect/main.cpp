#include "tools/ev-expect/expect_run.hpp"

namespace {

using namespace runnel;
using namespace runnel::ev_expect;

constexpr const char* examples = R"(
  ev-expect -R -e started --then 'order \d+ paid' --count 2 --never ERROR app.log
  ev-expect -e '' --json 'status=^200$' --min 100 --never '' --errors --junit report.xml
  ev-expect -e ready --exit-early --timeout 30s < <(dir-tail app.log)
)";

}  // namespace

int main(int argc, char** argv) {
  ExpectOptions options;
  Command command("ev-expect", "Fail unless the records meet all expectations.", examples);
  options.add_flags(command);
  return command.run_main(argc, argv,
                          [&](StageContext& context) { run_expectations(context, options); });
}
