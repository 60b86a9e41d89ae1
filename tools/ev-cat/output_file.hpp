// Keeps the records in the output file of --ack whole. A record that was only partly written was
// not acknowledged, so it is replayed, and the replay must not continue the partial line.
// Both functions do nothing unless stdout is a regular file.
#pragma once

namespace runnel::ev_cat {

// For the start. The partial line is kept, because another program may have written it.
void terminate_partial_line();

// For a failed write. If the file cannot be truncated, the next start terminates the line.
void remove_partial_line() noexcept;

}  // namespace runnel::ev_cat
