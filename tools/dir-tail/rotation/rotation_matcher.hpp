// Decides, after each scan, which checkpoint each file belongs to.
//
// A checkpoint follows its inode through any rename, as long as the content is intact. If the
// content is gone, reading continues in a copy of it, which is searched among the matching files
// and among the rotations of its log, which may be compressed, or else in the part of the inode
// that is unchanged. Without either, the file is closed. Any other file is new.
//
// The matcher makes no system call, reads no clock and logs nothing: files, times and stream ids
// come from its arguments.
#pragma once

#include "tools/dir-tail/rotation/tracked_files.hpp"

namespace runnel::dir_tail {

// Updates `tracked` to the files of `scan`. An I/O error affects only its file.
MatchResult match_rotations(TrackedFiles& tracked, const Scan& scan, const FileSystem& file_system,
                            const MatchOptions& options);

}  // namespace runnel::dir_tail
