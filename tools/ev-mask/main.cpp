#include "common/stream/filter.hpp"
#include "common/stream/withheld_records.hpp"
#include "tools/ev-mask/record_masker.hpp"

namespace {

using namespace runnel;
using namespace runnel::ev_mask;

constexpr const char* examples = R"(
  ev-mask --detect cn-phone,cn-id,card,email
  ev-mask --field user.name --pattern 'token=\K\w+'
  ev-mask --detect cn-phone --hmac-key-file mask.key      equal numbers get equal hashes
)";

void mask_records(StageContext& context, FilterOptions filter, const MaskOptions& options) {
  RecordMasker masker(options);
  WithheldRecords withheld(context);
  filter.withheld = &withheld;
  Counter& masked_values =
      context.metrics.register_counter({"masked_values_total", "Values that were replaced"});
  run_filter(context, filter, [&](Record& record) {
    const std::string_view error = masker.mask_record(record);
    masked_values.add_count(masker.get_masked_count() - masked_values.get_value());
    if (error.empty()) return FilterAction::pass;
    withheld.store_record(record, error);
    return FilterAction::drop;
  });
  masker.report_unmatched_fields(context.counters.get_passed_count());
}

}  // namespace

int main(int argc, char** argv) {
  FilterOptions filter{.may_drop = true};
  MaskOptions options;
  Command command("ev-mask", "Hide personal data in bodies and headers.", examples);
  command.add_repeated_flag(
      {"--detect", "KIND,...", "Mask cn-phone, cn-id, card, email or ipv4"},
      [&](const std::string& list) { options.detectors |= parse_detectors(list); });
  command.add_list_option({"--pattern", "RE", "Mask every match of this pattern"},
                          options.patterns);
  command.add_list_option({"--field", "PATH", "Mask this field of a JSON body"},
                          options.field_paths);
  command.add_list_option({"--keep-header", "NAME", "Leave this header unchanged"},
                          options.kept_headers);
  command.add_option({"--hmac-key-file", "FILE", "Replace with a keyed hash instead of stars"},
                     options.key_path);
  filter.add_flags(command);
  return command.run_main(argc, argv,
                          [&](StageContext& context) { mask_records(context, filter, options); });
}
