// Translates the properties of Java's Kafka clients to those of librdkafka.
#pragma once

#include "tools/flume-import/config/section.hpp"
#include "tools/flume-import/script/script.hpp"

namespace runnel::flume_import {

// Adds -X and -F arguments to `stage`. `client` is the section "kafka.producer" or
// "kafka.consumer".
//
// A password is never copied into the script: the script reads it from the environment and passes
// it to the tool through a pipe.
void add_client_properties(const Section& client, Stage& stage);

}  // namespace runnel::flume_import
