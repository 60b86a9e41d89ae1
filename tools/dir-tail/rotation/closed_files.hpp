// Decides when a file that is not found counts as lost, and when its checkpoint is discarded.
//
// A discarded checkpoint causes duplicates if its file returns, and a kept one costs space, so the
// retention depends on the evidence that the file is gone.
#pragma once

#include "tools/dir-tail/rotation/scan_view.hpp"
#include "tools/dir-tail/rotation/tracked_files.hpp"

namespace runnel::dir_tail {

// The maximum number of checkpoints in FileState::closed.
inline constexpr size_t max_closed_file_count = 1000;

// Closes `file`, whose content was not found. `is_search_incomplete` is true if a file that may
// have the content could not be read.
void close_unfound_file(TailedFile& file, bool is_search_incomplete, const Scan& scan,
                        ScanView& view, MatchResult& result);

void expire_closed_files(TrackedFiles& tracked, const Scan& scan, bool is_once, ScanView& view,
                         MatchResult& result);

// Returns whether the file of `checkpoint` is still beside its log, unchanged.
bool is_present_as_rotation(const FileCheckpoint& checkpoint, ScanView& view);

// Moves the loss that `file` has recorded, if any, to `result`.
void collect_loss(TailedFile& file, MatchResult& result);

}  // namespace runnel::dir_tail
