// Quotes config text for bash, so that it is always data and never code.
#pragma once

#include <string>
#include <string_view>

#include "tools/flume-import/env_reference.hpp"

namespace runnel::flume_import {

// Returns "${NAME}" or "${NAME:-fallback}", for use inside double quotes. Throws FatalError if
// `reference.name` is not a valid variable name.
std::string format_bash_expansion(const EnvReference& reference);

// Returns one bash word that expands to `text`, including its environment references, and cannot
// execute anything.
std::string quote_shell_word(std::string_view text);

}  // namespace runnel::flume_import
