// Where a filter puts a record from which it was asked to remove data, and could not. The record
// must not go on, so it goes to withheld/TOOL.jsonl in the state directory, which only the user can
// read. If that fails, the record is left for its source to replay, or else reported as lost.
#pragma once

#include <filesystem>
#include <string_view>

#include "common/base/buffer.hpp"
#include "common/base/file.hpp"
#include "common/process/stage_context.hpp"
#include "common/record/record.hpp"

namespace runnel {

// Appends `lines` to the file at `path`, and by default syncs it. The file is created with mode
// 0600, and is opened for each call, so an operator can rename it at any time. Several processes
// may append to it. After an exception the file has its old size.
void append_private_lines(const std::filesystem::path& path, std::string_view lines,
                          bool should_sync = true);

// These use the mark of an earlier stage. A body that was not parsed still contains the headers. A
// pattern may miss text in such a body, in a piece of an event, or in a line of another charset.
bool has_unparsed_body(const Record& record);
bool has_unsearchable_body(const Record& record);

class WithheldRecords {
 public:
  explicit WithheldRecords(StageContext& context) : context_(context) {}

  // Stores `record`, marked with `reason` unless it has a mark, Throws TemporaryError if it cannot,
  // and `record` has a cursor.
  void store_record(Record& record, std::string_view reason);
  // Call it before a later record or a drop report leaves, since either lets the source commit.
  void sync_records() {
    if (unsynced_file_) sync_file();
  }

 private:
  void sync_file();

  StageContext& context_;
  Buffer line_;
  File unsynced_file_;
  bool has_logged_path_ = false;
};

}  // namespace runnel
