// Durations, sizes and counts in their command-line syntax. The parsers throw UsageError.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/clock.hpp"

namespace runnel {

inline constexpr size_t kibibyte = 1024;
inline constexpr size_t mebibyte = 1024 * kibibyte;

// "250ms", "1.5s", "10m", "1h30m", "7d". A bare number is seconds.
Duration parse_duration(std::string_view text);

// "512", "64K", "1.5G", "128MB", "128MiB", in any letter case. Units are powers of 1024.
uint64_t parse_size(std::string_view text);

uint64_t parse_count(std::string_view text);
uint64_t parse_positive_count(std::string_view text);

// Uses the largest unit that divides the value: "4M", "1000 bytes".
std::string format_size(uint64_t bytes);

// Uses the largest unit that divides the value: "90s", "1m", "250ms".
std::string format_duration(Duration duration);

}  // namespace runnel
