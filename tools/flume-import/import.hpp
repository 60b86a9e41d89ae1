#pragma once

#include <string>
#include <string_view>

#include "tools/flume-import/translators/components.hpp"

namespace runnel::flume_import {

// Returns the bash script for the Flume config in `text`, and logs the warnings. If any component
// cannot be translated, logs one error for each and throws FatalError.
std::string import_config(std::string_view text, const ImportOptions& options);

}  // namespace runnel::flume_import
