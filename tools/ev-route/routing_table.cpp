#include "tools/ev-route/routing_table.hpp"

#include <algorithm>

#include "common/base/checksum.hpp"
#include "common/base/environment.hpp"
#include "common/base/error.hpp"

namespace runnel::ev_route {
namespace {

constexpr size_t max_targets = 100;

void validate_options(const RoutingOptions& options) {
  const bool routes_by_header = options.header || !options.cases.empty() || options.default_command;
  if (routes_by_header == !options.copy_commands.empty() &&
      (routes_by_header || !options.errors_command))
    throw UsageError(
        "specify either --to CMD, or --by HEADER with --case VALUE CMD, or only --errors CMD");
  if (routes_by_header && !options.header)
    throw UsageError("--case and --default require --by HEADER");
  if (options.header && (options.header->empty() || options.header->starts_with('@'))) {
    throw UsageError(
        "--by: '{}' is not a header name; use --errors for marked records, or copy the text to a "
        "header first, as in ev-edit --set 'mark=%{{@error}}'",
        *options.header);
  }
  if (routes_by_header && options.cases.empty())
    throw UsageError("--by requires at least one --case VALUE CMD");
}

}  // namespace

RoutingTable::RoutingTable(const RoutingOptions& options) : header_(options.header) {
  validate_options(options);
  // The keywords "to", "by", "case", "then" and "default" are hash inputs: never change
  // them.
  const auto append_hash_input = [this](std::string_view flag, std::string_view text) {
    hash_input_ += fmt::format("{} {} {}\n", flag, text.size(), text);
  };
  for (const std::string& command : options.copy_commands) {
    append_hash_input("to", command);
    default_targets_.push_back(targets_.size());
    targets_.push_back({command, fmt::format("--to number {}", targets_.size() + 1)});
  }
  if (header_) append_hash_input("by", *header_);
  for (const auto& [value, command] : options.cases) {
    append_hash_input("case", value);
    append_hash_input("then", command);
    const size_t target = find_or_add_target(command, fmt::format("--case '{}'", value));
    std::vector<size_t>& targets = targets_by_value_[value];
    if (std::ranges::find(targets, target) == targets.end()) targets.push_back(target);
  }
  if (options.default_command) append_hash_input("default", *options.default_command);
  if (options.errors_command) {
    // A mark can come and go between runs, as when a schema is reloaded. The record's new sink may
    // then be past its position, so no sink may skip the records of another run.
    append_hash_input("errors", generate_random_id());
    error_targets_.push_back(find_or_add_target(options.errors_command, "--errors"));
  }
  if (options.copy_commands.empty())
    default_targets_.push_back(find_or_add_target(
        options.default_command, options.default_command ? "--default" : "stdout"));

  if (targets_.size() > max_targets)
    throw UsageError("the routing table has {} branches, but at most {} are allowed",
                     targets_.size(), max_targets);
  for (const Target& target : targets_) {
    if (target.command && trim_whitespace(*target.command).empty())
      throw UsageError("the command of {} is empty", target.name);
  }
}

size_t RoutingTable::find_or_add_target(const std::optional<std::string>& command,
                                        std::string name) {
  const size_t index = std::ranges::find(targets_, command, &Target::command) - targets_.begin();
  if (index == targets_.size()) targets_.push_back({command, std::move(name)});
  return index;
}

std::span<const size_t> RoutingTable::select_targets(const Record& record) const {
  if (record.is_marked() && !error_targets_.empty()) return error_targets_;
  const auto value = header_ ? record.find_header(*header_) : std::nullopt;
  const auto found = value ? targets_by_value_.find(*value) : targets_by_value_.end();
  return found == targets_by_value_.end() ? default_targets_ : found->second;
}

uint64_t RoutingTable::compute_target_id(size_t target) const {
  return compute_checksum(hash_input_, target);
}

}  // namespace runnel::ev_route
