// Finds personal data in plain text, in linear time. A number is a whole run of digits, or several
// in one of the usual groupings, so no match is a part of a longer number.
#pragma once

#include <bitset>
#include <string>
#include <string_view>
#include <vector>

namespace runnel::ev_mask {

enum class DataKind { cn_phone, cn_id, card, email, ipv4, other };

using DetectorSet = std::bitset<static_cast<size_t>(DataKind::other)>;

// Parses the value of --detect. Throws UsageError if it is invalid.
DetectorSet parse_detectors(std::string_view list);

struct Match {
  DataKind kind;
  std::string_view text;
};

// Appends the matches in `text`, which may overlap.
void find_personal_data(std::string_view text, DetectorSet detectors, std::vector<Match>& matches);

// Returns the text that all notations of the same value share.
std::string normalize_match(const Match& match);

}  // namespace runnel::ev_mask
