// The main loop of ev-edit with --split. The items need positions of their own, or a sink could not
// skip just those that it has stored. So the stage relays the acks, as ev-route does.
#pragma once

#include "common/relay/relay.hpp"
#include "tools/ev-edit/editor.hpp"

namespace runnel::ev_edit {

class SplitStage {
 public:
  struct Options {
    Editor& editor;
    OutputOptions output;
  };

  static constexpr bool has_output_records = true;

  SplitStage(StageContext& context, const Options& options)
      : context_(context),
        editor_(options.editor),
        withheld_(context),
        relay_(context, {{std::nullopt, "--split", editor_.compute_split_id(), true}},
               options.output) {}

  void add_record(Record& record) {
    const StreamPosition position = relay_.track_record(record);
    const uint64_t passed_count = context_.counters.get_passed_count();
    editor_.apply_edits(record, withheld_, [this, &position](Record& item, size_t item_index) {
      withheld_.sync_records();
      context_.counters.count_passed(item.get_error());
      context_.control.taps.offer_record(TapSide::output, item);
      relay_.get_branch(0).write_record(item, position, item_index);
    });
    if (context_.counters.get_passed_count() > passed_count) return;
    context_.counters.count_dropped();
    relay_.drop_record(position);
  }

  IdleOptions get_idle_options() { return relay_.get_idle_options(); }
  void process_events() {
    withheld_.sync_records();
    relay_.process_events();
  }
  void finish_input() {
    withheld_.sync_records();
    relay_.finish_input();
  }

 private:
  StageContext& context_;
  Editor& editor_;
  WithheldRecords withheld_;
  relay::Relay relay_;
};

}  // namespace runnel::ev_edit
