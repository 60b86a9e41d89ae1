// Stores an extracted time in a record, with regard to what earlier stages did. A `timestamp` that
// has the header `time_trust` came from the event, so only a time that is at least as trusted
// replaces it, and finding none is no miss. The mark of an earlier miss is cleared.
#pragma once

#include "common/record/record.hpp"
#include "tools/ts-extract/extractor.hpp"

namespace runnel::ts_extract {

// Returns the time that `record` now has, or the reason for the miss. A miss changes no header.
EventTime update_timestamp(Record& record, Extractor& extractor);

// Removes the mark of `record` if it is that of a miss. Other marks of this tool, such as that of a
// fragment, still describe the record.
void clear_miss_mark(Record& record);

}  // namespace runnel::ts_extract
