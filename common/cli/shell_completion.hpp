// Shell completion scripts, generated from the flags that a tool declares.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/cli/command.hpp"

namespace runnel {

// A flag with no value_name takes no value.
std::string generate_bash_completion(std::string_view tool, std::span<const Flag> flags);
std::string generate_zsh_completion(std::string_view tool, std::span<const Flag> flags);

}  // namespace runnel
