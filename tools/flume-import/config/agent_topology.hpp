// The connections of an agent: the channels that each source writes to, and the sink that reads
// each channel.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tools/flume-import/config/section.hpp"

namespace runnel::flume_import {

using NameList = std::vector<std::string>;

// The channels that receive a source's events. Without `cases`, every event goes to all of
// `default_channels`.
struct ChannelSelector {
  std::optional<std::string> header;  // its value selects one of `cases`
  std::vector<std::pair<std::string, NameList>> cases;
  NameList default_channels;
};

class AgentTopology {
 public:
  explicit AgentTopology(const Section& agent);

  const std::vector<Section>& get_sources() const { return sources_; }
  const std::vector<Section>& get_channels() const { return channels_; }
  const Section& get_channel(const std::string& name) const;

  ChannelSelector parse_selector(const Section& source) const;
  // Returns the sink of `channel` with the highest failover priority, or the first on a tie, and
  // warns about the others. Flume delivers each event to only one sink of a channel, so one sink
  // can replace them all.
  std::optional<Section> select_sink(const Section& channel) const;

 private:
  NameList read_channel_names(const Section& section, std::string_view key) const;
  ChannelSelector parse_multiplexing_selector(const Section& selector) const;
  int64_t get_sink_priority(const Section& sink) const;

  std::vector<Section> sources_;
  std::vector<Section> channels_;
  std::vector<Section> sinks_;
  std::vector<Section> sink_groups_;
};

}  // namespace runnel::flume_import
