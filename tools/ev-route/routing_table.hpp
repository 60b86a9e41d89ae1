// Maps a record to the commands that receive it, as the command line specifies.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/text.hpp"
#include "common/record/record.hpp"

namespace runnel::ev_route {

struct RoutingOptions {
  std::vector<std::string> copy_commands;
  std::optional<std::string> header;
  std::vector<std::pair<std::string, std::string>> cases;  // header value, command
  std::optional<std::string> default_command;
  std::optional<std::string> errors_command;
};

class RoutingTable {
 public:
  struct Target {
    std::optional<std::string> command;  // nullopt for stdout
    std::string name;                    // for messages; a command may contain a password
  };

  // Throws UsageError.
  explicit RoutingTable(const RoutingOptions& options);

  // If stdout is a target, it is the last.
  const std::vector<Target>& get_targets() const { return targets_; }
  bool has_stdout() const { return !targets_.back().command; }

  // Returns indexes into get_targets().
  std::span<const size_t> select_targets(const Record& record) const;

  // Returns a hash of the index `target` and of the whole table. Sinks store the stream ids derived
  // from it, so this computation must never change. Any change to the table changes every id,
  // because a sink must not skip records on the basis of positions from a different routing.
  uint64_t compute_target_id(size_t target) const;

 private:
  size_t find_or_add_target(const std::optional<std::string>& command, std::string name);

  std::optional<std::string> header_;
  std::vector<Target> targets_;
  StringMap<std::vector<size_t>> targets_by_value_;
  std::vector<size_t> default_targets_;
  std::vector<size_t> error_targets_;  // empty without --errors
  std::string hash_input_;
};

}  // namespace runnel::ev_route
