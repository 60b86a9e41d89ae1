// Collects the operations from the command line, and applies them to each record in that order.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/cli/command.hpp"
#include "common/stream/withheld_records.hpp"
#include "tools/ev-edit/array_splitter.hpp"

namespace runnel::ev_edit {

class Editor {
 public:
  void add_flags(Command& command);

  // Call it after the whole command line is parsed, because --tz may follow the operations that use
  // it. Throws UsageError, or FatalError if a --lookup file cannot be loaded.
  void compile_edits();

  bool may_withhold_records() const { return may_remove_data_; }

  bool splits_records() const { return std::ranges::any_of(steps_, &Step::is_split); }
  // Returns a hash of the operations that determine the items. It must never change, because sinks
  // store the stream ids that are derived from it.
  uint64_t compute_split_id() const;

  // Passes `record`, or each of its items, to `write_record`. One from which data could not be
  // removed goes to `withheld` instead, and keeps its index.
  using RecordWriter = std::function<void(Record& record, size_t item_index)>;
  void apply_edits(Record& record, WithheldRecords& withheld, const RecordWriter& write_record);

  // Logs a warning for each search that matched none of the `record_count` records. Such a search
  // is probably mistyped, and no mark would show that.
  void report_unmatched_searches(uint64_t record_count) const;

 private:
  using EditFactory = std::function<EditPtr(const Command::Values&, const EditTarget& subject)>;

  struct Step {
    std::string flag;
    Command::Values values;
    EditTarget subject;
    EditFactory create_edit;  // null for --split
    EditPtr edit;
    std::unique_ptr<ArraySplitter> splitter;
    bool has_matched = false;

    bool is_split() const { return !create_edit; }
  };

  void add_operation(Command& command, const Flag& flag, int value_count, EditFactory create_edit);
  void add_json_flags(Command& command);
  void apply_steps(Record& record, std::span<Step> steps, WithheldRecords& withheld,
                   const RecordWriter& write_record);
  bool split_record(Record& record, std::span<Step> steps);

  std::string zone_;
  EditTarget subject_;  // set by the latest --in
  JsonDocument document_;
  std::vector<Step> steps_;
  size_t item_count_ = 0;  // of the current record, including those that are not written yet
  size_t item_index_ = 0;
  bool may_remove_data_ = false;
  bool removes_body_matches_ = false;
};

}  // namespace runnel::ev_edit
