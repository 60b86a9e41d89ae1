#include "common/process/stage_context.hpp"
#include "common/stream/filter.hpp"
#include "tools/ts-extract/format_suggester.hpp"
#include "tools/ts-extract/timestamp_updater.hpp"

namespace {

using namespace runnel;
using namespace runnel::ts_extract;

constexpr const char* examples = R"(
  ts-extract -R < app.log                      detect the time in a common log format
  kafka-get -b kafka:9092 -t events | ts-extract --json ts
  ts-extract -R --format 'yyyy/MM/dd HH:mm:ss' --tz Asia/Shanghai < app.log
  ts-extract -R --format '%d/%b/%Y:%T %z' < access.log
)";

enum class OnMiss { mark, keep, drop, fail };

struct Options {
  FilterOptions filter;
  ExtractorOptions extractor;
  OnMiss on_miss = OnMiss::mark;
};

void add_options(Command& command, Options& options) {
  ExtractorOptions& extractor = options.extractor;
  command.add_list_option(
      {"--json", "PATH",
       "Read the time from this JSON field: a.b or /a/b; several are tried in order"},
      extractor.json_paths);
  command.add_option({"--regex", "RE", "Read the time from the first group of this regex"},
                     extractor.regex);
  command.add_option({"--header", "NAME", "Read the time from this header"}, extractor.header);
  command.add_list_option(
      {"--format", "FMT", "A Java or strftime format, or auto; several are tried in order"},
      extractor.formats);
  command.add_option(Zone::get_flag(), extractor.zone);
  command.add_option({"--locale", "LANG", "Also read month names in this language, like de"},
                     extractor.locale);
  command.add_choice_option("--unit", "Unit of an epoch number (default: by its magnitude)",
                            extractor.unit,
                            {{"auto", EpochUnit::by_magnitude},
                             {"s", EpochUnit::seconds},
                             {"ms", EpochUnit::millis},
                             {"us", EpochUnit::micros},
                             {"ns", EpochUnit::nanos}});
  command.add_option({"--now", "TIME", "Use TIME as the current time"}, extractor.now);
  command.add_option(
      {"--not-before", "TIME", "Reject times before TIME, or a duration ago (default 1980)"},
      extractor.not_before);
  command.add_option(
      {"--not-after", "TIME", "Reject times after TIME, or a duration ahead (default a year)"},
      extractor.not_after);
  command.add_choice_option("--on-miss", "Action for a record with no valid time (default mark)",
                            options.on_miss,
                            {{"mark", OnMiss::mark},
                             {"keep", OnMiss::keep},
                             {"drop", OnMiss::drop},
                             {"fail", OnMiss::fail}});
  options.filter.add_flags(command);
}

void run_stage(StageContext& context, const Options& options) {
  AgeGauge& latest_time = context.metrics.register_age_gauge(event_time_lag);
  Extractor extractor(options.extractor);
  FormatSuggester suggester(options.extractor, extractor);
  FilterOptions filter = options.filter;
  filter.may_drop = options.on_miss == OnMiss::drop;
  run_filter(context, filter, [&](Record& record) {
    const EventTime time = update_timestamp(record, extractor);
    suggester.count_record(record, !time);
    if (time) {
      latest_time.set_time(time.value);
      return FilterAction::pass;
    }
    if (options.on_miss == OnMiss::fail) throw FatalError("{}", time.error);
    if (options.on_miss == OnMiss::mark) {
      clear_miss_mark(record);
      mark_record(record, time.error);
    }
    return options.on_miss == OnMiss::drop ? FilterAction::drop : FilterAction::pass;
  });
  suggester.log_suggestion();
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  Command command("ts-extract", "Set each record's timestamp to the time in its text.", examples);
  add_options(command, options);
  return command.run_main(argc, argv, [&](StageContext& context) { run_stage(context, options); });
}
