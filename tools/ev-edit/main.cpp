#include "common/stream/filter.hpp"
#include "common/stream/sink.hpp"
#include "tools/ev-edit/split_stage.hpp"

namespace {

using namespace runnel;
using namespace runnel::ev_edit;

constexpr const char* examples = R"(
  ev-edit --default env=prod --set 'host=%[FQDN]' --unset 'remote_*'
  ev-edit --extract ' (?<level>ERROR|WARN) ' --default level=INFO
  ev-edit --replace 'card=\d+(\d{4})' 'card=****$1'
  ev-edit --json session=sid --lookup session=users.csv --body '%{user:-?} %{@body}'
  ev-edit --json-unwrap payload --json-unset user.password --split items
  ev-edit --parse combined --json-set 'host=%{origin}'
)";

void edit_records(StageContext& context, FilterOptions options, Editor& editor) {
  options.may_drop = editor.may_withhold_records();
  WithheldRecords withheld(context);
  options.withheld = &withheld;
  FilterAction action = FilterAction::drop;
  const Editor::RecordWriter pass_record = [&](Record&, size_t) { action = FilterAction::pass; };
  run_filter(context, options, [&](Record& record) {
    editor.apply_edits(record, withheld, pass_record);
    return std::exchange(action, FilterAction::drop);
  });
}

}  // namespace

int main(int argc, char** argv) {
  FilterOptions filter;
  Editor editor;
  Command command("ev-edit", "Change headers and bodies, by operations in the order given.",
                  examples);
  editor.add_flags(command);
  filter.add_flags(command);
  return command.run_main(argc, argv, [&](StageContext& context) {
    editor.compile_edits();
    if (editor.splits_records()) {
      run_sink<SplitStage>(context, filter.reader, SplitStage::Options{editor, filter.output});
    } else {
      edit_records(context, filter, editor);
    }
    editor.report_unmatched_searches(context.counters.get_passed_count());
  });
}
