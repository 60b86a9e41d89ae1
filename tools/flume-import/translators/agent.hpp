// Translates a whole Flume agent. Each source gets a separate pipeline that extends to the sinks,
// because two writers cannot share a pipe. A Kafka channel ends one pipeline and starts another.
#pragma once

#include "tools/flume-import/translators/components.hpp"

namespace runnel::flume_import {

// Adds the pipelines of `agent` to `context.script`. Each TranslationError is caught and added to
// the diagnostics of `agent`.
void translate_agent(const Section& agent, const TranslationContext& context);

}  // namespace runnel::flume_import
