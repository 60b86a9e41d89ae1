// The messages that a source exchanges with the later stages of its pipeline, and their encoding.
//
// The first packet in each direction is a hello: the 8 bytes "runnelak" and a 32-bit version. Its
// layout must never change, because it is how two different versions recognize each other. Each end
// closes the connection unless the versions are equal, so no later packet can be misinterpreted.
//
// Every later packet contains whole messages. A message is its index in `Message` as one byte,
// followed by its fields as 64-bit integers; a text is its size and then its bytes. Both ends run
// on one machine, so integers are in native byte order. Any change to a message requires a new
// `current_version`.
//
// Runnel 0.2.0 had no hello: its packets were arrays of 40-byte structs. Its sources close the
// connection on a shorter packet without interpreting it, so a hello must stay under 40 bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/delivery/cursor.hpp"

namespace runnel::ack_protocol {

inline constexpr uint32_t current_version = 4;
inline constexpr uint32_t legacy_version = 0;  // the unversioned protocol of Runnel 0.2.0
inline constexpr size_t max_packet_size = 8192;
inline constexpr size_t max_text_size = 512;  // a longer text is truncated

// Sink to source: requests to become the source's only sink.
struct AttachRequest {
  uint64_t backlog_group_id = 0;  // see SinkState
  bool operator==(const AttachRequest&) const = default;
};

// Source to sink. The request is rejected if another sink has attached before. The messages that
// have waited for a sink precede it, so that a sink cannot finish its input without them.
struct AttachResponse {
  bool is_accepted = false;
  bool operator==(const AttachResponse&) const = default;
};

// Sink to source: every record of `stream` that the sink received, up to `position`, is durable.
struct Ack {
  StreamId stream = 0;
  uint64_t position = 0;
  bool operator==(const Ack&) const = default;
};

// Sink to source: records reach the sink through the filter `filter_id`.
struct FilterOnPath {
  uint64_t filter_id = 0;
  bool operator==(const FilterOnPath&) const = default;
};

// Filter to source: the filter dropped every record of `stream` that it received in the range
// (`after_position`, `last_position`]. A sink reports the drops of third-party filters, with the
// `filter_id` 0.
struct DropReport {
  StreamId stream = 0;
  uint64_t after_position = 0;
  uint64_t last_position = 0;
  uint64_t filter_id = 0;
  bool operator==(const DropReport&) const = default;
};

// Source to sink: requests that the sink commit and acknowledge what it has received.
struct CommitRequest {
  bool operator==(const CommitRequest&) const = default;
};

// To a source, which responds with one BacklogEntry per lagging stream and a BacklogReportEnd.
struct BacklogRequest {
  bool operator==(const BacklogRequest&) const = default;
};

// From a source: `stream` is acknowledged up to `acked_position` and ends at `end_position`.
struct BacklogEntry {
  StreamId stream = 0;
  uint64_t acked_position = 0;
  uint64_t end_position = 0;
  std::string description;
  bool operator==(const BacklogEntry&) const = default;
};

// From a source: completes a BacklogReport. A `source_id` of 0 means that no report is available.
struct BacklogReportEnd {
  uint64_t source_id = 0;
  bool is_final = false;
  std::string description;
  bool operator==(const BacklogReportEnd&) const = default;
};

// Sink to source, in response to a CommitRequest: the sink has acknowledged all that it received.
struct NothingToCommit {
  bool operator==(const NothingToCommit&) const = default;
};

// From a source: all of `stream` is acknowledged, and no run will write it again.
struct RetiredStream {
  StreamId stream = 0;
  bool operator==(const RetiredStream&) const = default;
};

// Source to sink: the id that the source has in every run.
struct SourceIdentity {
  uint64_t source_id = 0;
  bool operator==(const SourceIdentity&) const = default;
};

// To a source: a sink's stored state shows that `source_id` has run before.
struct KnownSource {
  uint64_t source_id = 0;
  bool operator==(const KnownSource&) const = default;
};

// Filter to sink: records of the source at `source_address` would reach the sink through the filter
// `filter_id`. See path_probe.hpp.
struct PathProbe {
  uint32_t source_address = 0;
  uint64_t filter_id = 0;
  bool operator==(const PathProbe&) const = default;
};

// From a source, before a BacklogReportEnd: one of BacklogReport::former_source_ids.
struct FormerSourceId {
  uint64_t source_id = 0;
  bool operator==(const FormerSourceId&) const = default;
};

// Source to sink: the records of `stream` up to `last_position` were written before the record at
// `later_position` of `later_stream`. See write_orders.hpp.
struct WriteOrder {
  StreamId stream = 0;
  uint64_t last_position = 0;
  StreamId later_stream = 0;
  uint64_t later_position = 0;
  bool operator==(const WriteOrder&) const = default;
};

using Message =
    std::variant<AttachRequest, AttachResponse, Ack, FilterOnPath, DropReport, CommitRequest,
                 BacklogRequest, BacklogEntry, BacklogReportEnd, NothingToCommit, RetiredStream,
                 SourceIdentity, KnownSource, PathProbe, FormerSourceId, WriteOrder>;

std::string encode_hello(uint32_t version = current_version);

// Returns the version of the peer that sent `first_packet`: the version in a hello, or
// `legacy_version` for a message of Runnel 0.2.0. Returns nullopt for any other packet.
std::optional<uint32_t> detect_version(std::string_view first_packet);

// Returns the last packet to send to a peer that is rejected because of its `first_packet`.
std::string encode_rejection(std::string_view first_packet);

// Returns an error text that names `peer_version`, `current_version` and the fix.
std::string describe_version_mismatch(uint32_t peer_version);

// Encodes `messages` in order, in packets of at most `max_packet_size` bytes.
std::vector<std::string> encode_packets(std::span<const Message> messages);

// Returns nullopt if any part of `packet` is malformed.
std::optional<std::vector<Message>> decode_packet(std::string_view packet);

}  // namespace runnel::ack_protocol
