#include "tools/flume-import/config/agent_topology.hpp"

#include <algorithm>

namespace runnel::flume_import {
namespace {

void append_unique(const NameList& additional_names, NameList& names) {
  for (const std::string& name : additional_names) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
}

void add_optional_channel_note(const Section& selector, std::string_view key) {
  selector.add_note(key,
                    "an optional channel is treated as required: if its sink fails or stalls, the "
                    "other channels do too");
}

// Returns the components listed in the setting `kind`, and warns about each that has a type but is
// not listed.
std::vector<Section> list_active_components(const Section& agent, std::string_view kind) {
  std::vector<Section> components = agent.list_components(kind);
  const Section definitions = agent.get_subsection(kind);
  for (const std::string& key : definitions.list_keys()) {
    const std::string name = key.substr(0, key.find('.'));
    if (key != name + ".type" || std::ranges::count(components, name, &Section::get_name) > 0)
      continue;
    definitions.add_warning(key, "{} is omitted, as in Flume, because it is not listed in {}", name,
                            kind);
    definitions.get_subsection(name).mark_read();
  }
  return components;
}

}  // namespace

AgentTopology::AgentTopology(const Section& agent)
    : sources_(list_active_components(agent, "sources")),
      channels_(list_active_components(agent, "channels")),
      sink_groups_(agent.list_components("sinkgroups")) {
  for (const Section& sink : list_active_components(agent, "sinks")) {
    agent.get_diagnostics().try_translation([&] {
      if (read_channel_names(sink, "channel").size() != 1)
        sink.throw_error("channel",
                         "a sink needs exactly one channel name in 'channel' (not 'channels')");
      sinks_.push_back(sink);
    });
  }
}

const Section& AgentTopology::get_channel(const std::string& name) const {
  return *std::ranges::find(channels_, name, &Section::get_name);
}

NameList AgentTopology::read_channel_names(const Section& section, std::string_view key) const {
  NameList names;
  append_unique(section.read_words(key), names);
  for (const std::string& name : names) {
    if (std::ranges::count(channels_, name, &Section::get_name) == 0) {
      section.throw_error(
          key, "channel '{}' is not defined; add it to the agent's channels setting", name);
    }
  }
  return names;
}

ChannelSelector AgentTopology::parse_selector(const Section& source) const {
  source.require_constant("channels");
  const NameList channel_names = read_channel_names(source, "channels");
  const Section selector = source.get_subsection("selector");
  if (!selector.has_key("type") || selector.has_type("replicating", "ReplicatingChannelSelector")) {
    if (selector.read_value("optional")) add_optional_channel_note(selector, "optional");
    return {.default_channels = channel_names};
  }
  if (selector.has_type("multiplexing", "MultiplexingChannelSelector"))
    return parse_multiplexing_selector(selector);
  if (!selector.has_type("load_balancing", "LoadBalancingChannelSelector")) {
    selector.throw_error("type",
                         "cannot translate a custom selector; set a header with --interceptor, and "
                         "use the multiplexing selector");
  }
  selector.add_warning("type", "load balancing is not translated: channel {} receives every event",
                       channel_names.front());
  return {.default_channels = {channel_names.front()}};
}

ChannelSelector AgentTopology::parse_multiplexing_selector(const Section& selector) const {
  ChannelSelector channel_selector{
      .header = selector.read_constant("header").value_or("flume.selector.header"),
      .default_channels = read_channel_names(selector, "default")};
  const Section required = selector.get_subsection("mapping");
  const Section optional = selector.get_subsection("optional");
  NameList values = required.list_keys();
  append_unique(optional.list_keys(), values);
  for (const std::string& value : values) {
    NameList channels = read_channel_names(required, value);
    if (channels.empty()) channels = channel_selector.default_channels;
    if (optional.has_key(value)) add_optional_channel_note(optional, value);
    append_unique(read_channel_names(optional, value), channels);
    channel_selector.cases.emplace_back(value, channels);
  }
  if (channel_selector.default_channels.empty()) {
    selector.add_warning("type",
                         "as in Flume, an event whose header '{}' has no mapping is dropped; set "
                         "selector.default to keep it",
                         *channel_selector.header);
  }
  return channel_selector;
}

int64_t AgentTopology::get_sink_priority(const Section& sink) const {
  for (const Section& group : sink_groups_) {
    const Section processor = group.get_subsection("processor");
    if (std::ranges::count(group.read_words("sinks"), sink.get_name()) > 0 &&
        processor.has_key("type") && processor.has_type("failover", "FailoverSinkProcessor")) {
      return processor.get_subsection("priority").read_integer(sink.get_name()).value_or(-1);
    }
  }
  return -1;
}

std::optional<Section> AgentTopology::select_sink(const Section& channel) const {
  std::vector<Section> sinks = sinks_;
  std::erase_if(sinks, [&](const Section& sink) {
    return sink.read_constant("channel") != channel.get_name();
  });
  if (sinks.empty()) return std::nullopt;
  const Section& selected = *std::ranges::max_element(
      sinks, {}, [this](const Section& sink) { return get_sink_priority(sink); });
  for (const Section& sink : sinks) {
    if (&sink == &selected) continue;
    sink.add_warning("",
                     "omitted: sink {} receives every event of channel {}, and retries during an "
                     "outage instead of failing over",
                     selected.get_name(), channel.get_name());
    sink.mark_read();
  }
  return selected;
}

}  // namespace runnel::flume_import
